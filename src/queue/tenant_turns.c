/*
 * tenant_turns.c
 *	  Goes round the tenants of a queue, skipping those that are known to have nothing to deliver.
 *
 * Within a rank, tenants take turns in the order of their keys, and the index by tenant says which
 * there are.  A round starts after the one that was served last, and wraps around.
 *
 * Tenants that passed must not be asked again and again.  So they have a hint like the one that
 * rows have, under the same two rules: a tenant that passes is kept with its blocker, and
 * whatever reopens a row reopens its tenant.  Each tenant's own rows have a hint too, so a turn
 * costs the same however many tenants there are, and whatever the others have waiting.
 *
 * Delays are the exception.  They end in no order of keys, so a few ranges cannot say which of many
 * tenants is next; but the primary key has them in order of time.  A tenant is therefore not kept
 * for a row that is not yet due.  The hint has one time for each rank, before which no such row is
 * due, and whoever passes over one or reopens one lowers it.  A receive that finds the time past
 * reads the rows from there to the present, and opens their tenants.  Both sets are checked in as
 * one, so no other receive can see the later time without those tenants.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "queue/limit.h"
#include "queue/tenant_turns.h"
#include "shmem/stats.h"
#include "shmem/turn.h"

#define USUAL_TENANT_RANGES 256

typedef struct TenantTurns
{
	TablePair *tables;
	const Destination *queue;
	QueueId round; /* under which the last turn is noted */
	TimestampTz now;
	int64 epoch;
	int64 tag; /* stands for the selector */
	bool uses_hint;
	Hint hint;

	/* A pass reads one set and builds the other. */
	RangeSet sets[2];
	RangeSet *ranges;
	RangeSet *rebuilt;
	bool has_gap; /* a tenant has been left out since the last range of "rebuilt" */
	TimestampTz first_delayed[MAX_PRIORITY + 1];

	TurnOffer offer;
	void *argument;
	TurnOutcome outcome;
} TenantTurns;

static void
note_delayed(TenantTurns *turns, int rank, TimestampTz due)
{
	turns->first_delayed[rank] = Min(turns->first_delayed[rank], due);
}

static void
open_fallen_due(TenantTurns *turns, int rank, Store *store, TimestampTz since)
{
	Span span = span_of_rank(rank);
	MessageCursor cursor;
	MessageRow *row;

	if (message_table_is_unused(store))
		return;
	span.first.due = since;
	message_cursor_open(&cursor, store, NULL, NULL);
	message_cursor_seek(&cursor, turns->hint.owner.queue.key, &span.first, &span.last);
	while ((row = message_cursor_next(&cursor)) != NULL && row->position.due <= turns->now)
	{
		span = span_of(hint_turn_position(rank, Max(row->tenant_key, TENANT_NONE)));
		range_set_open(turns->ranges, &span);
		range_set_shrink(turns->ranges, turns->now, turns->epoch);
	}
	if (row != NULL)
		note_delayed(turns, rank, row->position.due);
	message_cursor_close(&cursor);
}

static void
catch_up_with_delays(TenantTurns *turns)
{
	const RangeSet *set = &turns->hint.sets[TURNS_DELAYED];

	for (int rank = 0; rank <= MAX_PRIORITY; rank++)
		turns->first_delayed[rank] = TIME_NEVER;
	for (const Range *range = set->ranges; range < set->ranges + set->count; range++)
		for (int rank = range->span.first.rank; rank <= range->span.last.rank; rank++)
			note_delayed(turns, rank,
						 rank == range->span.first.rank ? range->span.first.due : TIME_PAST);

	for (int rank = 0; rank <= MAX_PRIORITY; rank++)
	{
		TimestampTz since = turns->first_delayed[rank];

		if (since > turns->now)
			continue;
		turns->first_delayed[rank] = TIME_NEVER;
		for (int unlogged = 0; unlogged < 2; unlogged++)
			open_fallen_due(turns, rank, table_pair_get(turns->tables, unlogged), since);
	}
}

/* The blockers depend on the settings.  A change to one tenant's reopens that tenant. */
static void
begin_hint(Hint *hint, const Destination *queue, int64 tag)
{
	int64 settings[] = {queue->tenant_max_in_flight, queue->tenant_rate, queue->rate_period_ms,
						queue->max_deliveries};

	hint->owner = hint_owner_queue(queue->id);
	hint->kind = HINT_TURNS;
	hint->tag =
		(int64) hash_bytes_extended((const unsigned char *) settings, sizeof(settings), tag);
	hint->domain =
		(Span){hint_turn_position(0, TENANT_NONE), hint_turn_position(MAX_PRIORITY, TENANT_LAST)};
	hint_begin(hint);
}

static void
begin_turns(TenantTurns *turns, const ScanOptions *options)
{
	Hint *hint = &turns->hint;
	RangeSet *tenants = &hint->sets[TURNS_TENANTS];

	turns->now = options->now;
	turns->tag = options->tag;
	turns->epoch = liveness_epoch();

	begin_hint(hint, turns->queue, options->tag);
	turns->uses_hint = options->purpose == SCAN_RECEIVE && scan_may_use_hints() &&
					   hint_check_out(hint, true, options->now);

	for (int i = 0; i < 2; i++)
		range_set_start(&turns->sets[i], USUAL_TENANT_RANGES, hint->most_ranges);
	turns->ranges = &turns->sets[0];
	turns->rebuilt = &turns->sets[1];
	for (Range *range = tenants->ranges; range < tenants->ranges + tenants->count; range++)
	{
		blocker_refresh(&range->blocker, turns->now, turns->epoch);
		if (!blocker_is_permanent(&range->blocker))
			range_set_append(turns->ranges, range, false, turns->now, turns->epoch);
	}
	catch_up_with_delays(turns);
}

/* A position that position_before() or position_after() gave lies between two keys. */
static int64
offset_from_key(Position position)
{
	return position.id - hint_turn_position(position.rank, position.due).id;
}

/* Gives TENANT_UNTAGGED if the span, which is within one rank, has no tenant with a due row. */
static TenantKey
first_tenant(TenantTurns *turns, const Span *span)
{
	TenantKey first = span->first.due + (offset_from_key(span->first) > 0);
	TenantKey last = span->last.due - (offset_from_key(span->last) < 0);
	TenantKey found = TENANT_UNTAGGED;

	if (first > last)
		return TENANT_UNTAGGED;

	/* No index by tenant has the untagged rows, and to ask one tenant is cheaper than to look. */
	if (first == TENANT_NONE || first == last)
		return first;
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		TenantKey tenant = message_find_tenant(
			table_pair_get(turns->tables, unlogged), turns->hint.owner.queue.key, span->first.rank,
			first, last, turns->now, &turns->first_delayed[span->first.rank]);

		if (tenant != TENANT_UNTAGGED)
			last = found = tenant;
	}
	return found;
}

static void
keep(TenantTurns *turns, Position first, Position last, Blocker blocker)
{
	if (blocker_is_permanent(&blocker))
		turns->has_gap = true;
	else if (position_compare(&first, &last) <= 0)
	{
		range_set_append(turns->rebuilt,
						 &(Range){{first, last}, blocker, !blocker_is_none(&blocker)},
						 !turns->has_gap, turns->now, turns->epoch);
		turns->has_gap = false;
	}
}

static bool
is_due(const Range *range, const Span *window)
{
	return position_compare(&range->span.last, &window->first) >= 0 &&
		   position_compare(&range->span.first, &window->last) <= 0 &&
		   blocker_lets_me_pass(&range->blocker);
}

/* Offers the turn to the tenants that are in both, and keeps what remains of the range. */
static void
visit_range(TenantTurns *turns, const Range *range, const Span *window)
{
	Span rest = range->span;
	TenantKey tenant;

	turns->has_gap = true;
	if (position_compare(&rest.first, &window->first) < 0)
	{
		keep(turns, rest.first, position_before(window->first), range->blocker);
		rest.first = window->first;
	}
	if (position_compare(&rest.last, &window->last) > 0)
		rest.last = window->last;

	while (turns->outcome == TURN_PASSED &&
		   (tenant = first_tenant(turns, &rest)) != TENANT_UNTAGGED)
	{
		Position place = hint_turn_position(rest.first.rank, tenant);
		ScanResult left;

		CHECK_FOR_INTERRUPTS();
		turns->outcome = turns->offer(turns->argument, place.rank, tenant, &left);
		if (turns->outcome == TURN_PASSED)
			note_delayed(turns, place.rank, left.first_delayed);
		if (turns->outcome == TURN_SERVED || turns->outcome == TURN_SERVED_LAST)
			turn_note_tenant(turns->round, turns->tag, place.rank, tenant);
		keep(turns, place, place, turns->outcome == TURN_PASSED ? left.blocker : BLOCKER_NONE);
		rest.first = position_after(place);
	}
	if (turns->outcome == TURN_PASSED)
		rest.first = position_after(rest.last);

	/* Nothing lies between the last key of one rank and the first of the next. */
	if (rest.first.due == TENANT_LAST && offset_from_key(rest.first) > 0)
	{
		rest.first = hint_turn_position(rest.first.rank + 1, TENANT_NONE);
		turns->has_gap = true;
	}
	keep(turns, rest.first, range->span.last, range->blocker);
}

static void
make_pass(TenantTurns *turns, int rank, TenantKey first, TenantKey last)
{
	Span window = {hint_turn_position(rank, first), hint_turn_position(rank, last)};
	RangeSet *old = turns->ranges;

	if (turns->outcome != TURN_PASSED || first > last)
		return;
	range_set_clear(turns->rebuilt);
	for (const Range *range = old->ranges; range < old->ranges + old->count; range++)
	{
		if (turns->outcome == TURN_PASSED && is_due(range, &window))
			visit_range(turns, range, &window);
		else
			range_set_append(turns->rebuilt, range, false, turns->now, turns->epoch);
	}
	turns->ranges = turns->rebuilt;
	turns->rebuilt = old;
}

static bool
has_candidates(const TenantTurns *turns, int rank)
{
	Span window = {hint_turn_position(rank, TENANT_NONE), hint_turn_position(rank, TENANT_LAST)};

	for (int i = 0; i < turns->ranges->count; i++)
		if (is_due(&turns->ranges->ranges[i], &window))
			return true;
	return false;
}

static void
serve_rank(TenantTurns *turns, int rank)
{
	turns->outcome = TURN_PASSED;
	if (has_candidates(turns, rank))
	{
		TenantKey last = turn_last_tenant(turns->round, turns->tag, rank);

		make_pass(turns, rank, last + 1, TENANT_LAST);
		make_pass(turns, rank, TENANT_NONE, last);
	}
}

static void
serve_next(TenantTurns *turns)
{
	turns->outcome = TURN_PASSED;
	for (int rank = 0; rank <= MAX_PRIORITY && turns->outcome == TURN_PASSED; rank++)
		serve_rank(turns, rank);
}

/* Gives the first time at which a tenant that was skipped may have something. */
static TimestampTz
end_turns(TenantTurns *turns)
{
	const RangeSet *kept[] = {[TURNS_TENANTS] = turns->ranges, [TURNS_DELAYED] = turns->rebuilt};
	TimestampTz next = TIME_NEVER;

	for (int i = 0; i < turns->ranges->count; i++)
		if (!blocker_is_none(&turns->ranges->ranges[i].blocker))
			next = Min(next, turns->ranges->ranges[i].blocker.until);

	range_set_clear(turns->rebuilt);
	for (int rank = 0; rank <= MAX_PRIORITY; rank++)
		if (turns->first_delayed[rank] != TIME_NEVER)
		{
			Range delayed = {span_of_rank(rank), BLOCKER_NONE, 0};

			delayed.span.first.due = turns->first_delayed[rank];
			range_set_push(turns->rebuilt, &delayed);
		}
	if (turns->uses_hint && scan_may_save_hints(turns->tables))
		hint_check_in(&turns->hint, kept, turns->now);
	for (int i = 0; i < 2; i++)
		range_set_end(&turns->sets[i]);
	hint_end(&turns->hint);
	return next;
}

/* An offer that takes nothing, and ends the round at a tenant with a row that is due. */
static TurnOutcome
look_for_row(void *argument, int rank, TenantKey tenant, ScanResult *left)
{
	TenantTurns *turns = argument;
	ScanOptions options = {SCAN_RECEIVE, .is_for_tenant = true, .rank = rank, .now = turns->now};
	bool found = false;

	*left = SCAN_LEFT_NOTHING;
	for (TenantKey key = tenant == TENANT_NONE ? TENANT_UNTAGGED : tenant; key <= tenant; key++)
	{
		ScanResult result;
		Scan *scan;

		options.subset.tenant = key;
		scan = scan_begin(turns->tables, turns->queue, &options);
		if (scan_next(scan) != NULL)
		{
			scan_keep(scan, BLOCKER_NONE);
			found = true;
		}
		result = scan_end(scan);
		left->blocker = blocker_merge(&left->blocker, &result.blocker, turns->epoch);
		left->first_delayed = Min(left->first_delayed, result.first_delayed);
	}
	return found ? TURN_SERVED_LAST : TURN_PASSED;
}

/*
 * A tenant with nothing for a plain receive has nothing for a selector, so a new hint need cover no
 * more than the plain one.  What is reopened from now on reaches both.  There may be no plain
 * receives to keep that hint narrow, so this takes it one tenant further, in a round of its own.
 */
static void
start_from_plain(TenantTurns *turns)
{
	QueueId round = {~turns->round.key, turns->round.installation};
	TenantTurns plain = {turns->tables, turns->queue, round, .offer = look_for_row,
						 .argument = &plain};

	begin_turns(&plain, &(ScanOptions){SCAN_RECEIVE, .now = turns->now});
	for (int rank = 0; rank <= MAX_PRIORITY; rank++)
	{
		serve_rank(&plain, rank);
		turns->first_delayed[rank] = plain.first_delayed[rank];
	}
	range_set_clear(turns->ranges);
	for (int i = 0; i < plain.ranges->count; i++)
		range_set_push(turns->ranges, &(Range){plain.ranges->ranges[i].span, BLOCKER_NONE, 0});
	end_turns(&plain);
}

TurnOutcome
tenant_turns_serve(TablePair *tables, const Destination *queue, const ScanOptions *options,
				   TurnOffer offer, void *argument)
{
	TenantTurns turns = {tables, queue, queue->id, .offer = offer, .argument = argument};
	TimestampTz next;

	begin_turns(&turns, options);
	if (turns.hint.is_new && options->tag != 0 && scan_may_use_hints())
		start_from_plain(&turns);
	do
		serve_next(&turns);
	while (turns.outcome == TURN_SERVED);
	next = end_turns(&turns);

	/* The maintenance that a tenant's rate has planned may have given way to an earlier one. */
	if (limit_is_on_rate(queue))
		stats_plan_maintenance(queue->id, next);
	return turns.outcome;
}
