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
 */
#include "postgres.h"

#include "miscadmin.h"

#include "queue/limit.h"
#include "queue/tenant_turns.h"
#include "shmem/stats.h"
#include "shmem/turn.h"

#define USUAL_TENANT_RANGES 256

typedef struct TenantTurns
{
	TablePair *tables;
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

	TurnOffer offer;
	void *argument;
	TurnOutcome outcome;
} TenantTurns;

static void
begin_turns(TenantTurns *turns, const Destination *queue, const ScanOptions *options)
{
	Hint *hint = &turns->hint;

	turns->now = options->now;
	turns->tag = options->tag;
	turns->epoch = liveness_epoch();

	/* The blockers depend on the limits, so any change of settings needs a new hint. */
	hint->owner = hint_owner_queue(queue->id);
	hint->kind = HINT_TURNS;
	hint->tag = options->tag ^ queue->row_id;
	hint->domain =
		(Span){hint_turn_position(0, TENANT_NONE), hint_turn_position(MAX_PRIORITY, TENANT_LAST)};
	hint_begin(hint);
	turns->uses_hint = options->purpose == SCAN_RECEIVE && scan_may_use_hints() &&
					   hint_check_out(hint, true, options->now);

	for (int i = 0; i < 2; i++)
		range_set_start(&turns->sets[i], USUAL_TENANT_RANGES, hint->most_ranges);
	turns->ranges = &turns->sets[0];
	turns->rebuilt = &turns->sets[1];
	for (Range *range = hint->sets[0].ranges; range < hint->sets[0].ranges + hint->sets[0].count;
		 range++)
	{
		blocker_refresh(&range->blocker, turns->now, turns->epoch);
		if (!blocker_is_permanent(&range->blocker))
			range_set_append(turns->ranges, range, false, turns->now, turns->epoch);
	}
}

/* A position that position_before() or position_after() gave lies between two keys. */
static int64
offset_from_key(Position position)
{
	return position.id - hint_turn_position(position.rank, position.due).id;
}

/* Gives TENANT_UNTAGGED if the span, which is within one rank, has no tenant with a row. */
static TenantKey
first_tenant(TenantTurns *turns, const Span *span)
{
	TenantKey first = span->first.due + (offset_from_key(span->first) > 0);
	TenantKey last = span->last.due - (offset_from_key(span->last) < 0);
	TenantKey found = TENANT_UNTAGGED;

	if (first > last)
		return TENANT_UNTAGGED;

	/* The untagged rows are in no index by tenant. */
	if (first == TENANT_NONE)
		return first;
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		TenantKey tenant =
			message_find_tenant(table_pair_get(turns->tables, unlogged),
								turns->hint.owner.queue.key, span->first.rank, first, last);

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
		Blocker blocker = BLOCKER_NONE;

		CHECK_FOR_INTERRUPTS();
		turns->outcome = turns->offer(turns->argument, place.rank, tenant, &blocker);
		if (turns->outcome == TURN_SERVED || turns->outcome == TURN_SERVED_LAST)
			turn_note_tenant(turns->hint.owner.queue, turns->tag, place.rank, tenant);
		keep(turns, place, place, turns->outcome == TURN_PASSED ? blocker : BLOCKER_NONE);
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
serve_next(TenantTurns *turns)
{
	turns->outcome = TURN_PASSED;
	for (int rank = 0; rank <= MAX_PRIORITY && turns->outcome == TURN_PASSED; rank++)
		if (has_candidates(turns, rank))
		{
			TenantKey last = turn_last_tenant(turns->hint.owner.queue, turns->tag, rank);

			make_pass(turns, rank, last + 1, TENANT_LAST);
			make_pass(turns, rank, TENANT_NONE, last);
		}
}

/* Gives the first time at which a tenant that was skipped may have something. */
static TimestampTz
end_turns(TenantTurns *turns)
{
	const RangeSet *kept[] = {turns->ranges, turns->rebuilt};
	TimestampTz next = TIME_NEVER;

	for (int i = 0; i < turns->ranges->count; i++)
		if (!blocker_is_none(&turns->ranges->ranges[i].blocker))
			next = Min(next, turns->ranges->ranges[i].blocker.until);

	range_set_clear(turns->rebuilt);
	if (turns->uses_hint && scan_may_save_hints(turns->tables))
		hint_check_in(&turns->hint, kept, turns->now);
	for (int i = 0; i < 2; i++)
		range_set_end(&turns->sets[i]);
	hint_end(&turns->hint);
	return next;
}

TurnOutcome
tenant_turns_serve(TablePair *tables, const Destination *queue, const ScanOptions *options,
				   TurnOffer offer, void *argument)
{
	TenantTurns turns = {.tables = tables, .offer = offer, .argument = argument};
	TimestampTz next;

	begin_turns(&turns, queue, options);
	do
		serve_next(&turns);
	while (turns.outcome == TURN_SERVED);
	next = end_turns(&turns);

	/* The maintenance that a tenant's rate has planned may have given way to an earlier one. */
	if (limit_is_on_rate(queue))
		stats_plan_maintenance(queue->id, next);
	return turns.outcome;
}
