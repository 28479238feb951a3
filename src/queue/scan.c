/*
 * scan.c
 *	  Reads a queue in delivery order, skipping what a hint rules out, and improves the hint.
 *
 * A queue has rows in two tables.  Each is read by a walker, which goes through the ranges of the
 * old hint and builds the new one: ranges whose blocker stands are copied, and the others are read
 * and replaced by what the caller keeps.  A table with nothing to read is not even opened.
 *
 * The uncommitted rows of two senders can alternate, which would take a range for each row.  So a
 * receive leaves them out of the ranges, and notes for each sender the spans to open when it ends.
 */
#include "postgres.h"

#include "base/duration.h"
#include "base/settings.h"
#include "queue/scan.h"
#include "shmem/prepared.h"

/*
 * A B-tree scan checks every entry of a leaf page that is within its bounds before it gives the
 * first.  A receive from a backlog mostly wants one, so it tries a short stretch before the rest.
 * The rows of a batch are all due at once, so there the stretch is one of ids.
 */
#define FIRST_WINDOW_USECS 2000
#define FIRST_WINDOW_IDS 16

/* How many such spans a table's hint keeps, and how many ids may lie between two rows of one. */
#define MAX_INSERTS 128
#define INSERT_GAP 256

/* An ack has one such range read again, and each count copies them all. */
#define COUNTED_RANGES 512

typedef struct Walker
{
	bool unlogged;
	RangeSet *old;
	int next_range;
	RangeSet kept;

	bool reading; /* "rest" is what remains of a range */
	bool needs_seek;
	Span rest;
	Blocker rest_blocker; /* none, or one that lets only this scan pass */
	Position sought;	  /* where the cursor will stop */
	MessageRow *row;	  /* the next row, once it has been read */
	int64 kept_at;		  /* the cursor's effort when a row of this range was last kept */

	bool is_open;
	MessageCursor cursor;
} Walker;

struct Scan
{
	TablePair *tables;
	ScanOptions options;
	TimestampTz horizon;
	int64 epoch;
	bool saw_transaction_end;
	bool uses_hint;
	Hint hint;
	Walker walkers[2];
	Walker *current; /* of the row last given */
};

/* The row last read, and a due time that two rows shared.  A wrong guess only costs a descent. */
static Position last_read;
static TimestampTz batch_due = TIME_NEVER;

bool
scan_may_use_hints(void)
{
	return settings.use_hints && !RecoveryInProgress();
}

bool
scan_may_save_hints(const TablePair *tables)
{
	for (int unlogged = 0; unlogged < 2; unlogged++)
		if (tables->stores[unlogged] != NULL && tables->stores[unlogged]->is_unwatched)
			return false;
	return true;
}

/* Gives false if the scan can have no hint. */
static bool
name_hint(Hint *hint, const Destination *queue, const ScanOptions *options)
{
	bool is_untagged = options->is_for_tenant && options->subset.tenant == TENANT_UNTAGGED;

	hint->owner = (HintOwner){queue->id, options->subset.tenant};
	hint->domain = span_everything();

	/* Which rows are exhausted depends on the limit, so a new limit needs a new hint. */
	hint->tag = options->tag ^ queue->max_deliveries;
	hint->kind = options->purpose == SCAN_MAINTENANCE ? HINT_MAINTENANCE
				 : is_untagged						  ? HINT_UNTAGGED
													  : HINT_RECEIVE;
	if (options->purpose == SCAN_LENGTH || options->purpose == SCAN_IN_FLIGHT)
	{
		hint->kind = options->purpose == SCAN_LENGTH ? HINT_LENGTH : HINT_IN_FLIGHT;
		hint->tag = is_untagged;
	}
	else if (options->is_for_tenant)
	{
		hint->domain = span_of_rank(options->rank);
		hint->tag ^= (int64) options->rank << 56;
	}

	return options->purpose != SCAN_UNHINTED && options->purpose != SCAN_ALL &&
		   options->subset.id == 0 && scan_may_use_hints();
}

int64
scan_most_in_flight(const Destination *queue, const ScanOptions *options)
{
	Hint hint;

	return name_hint(&hint, queue, options) ? hint_most_in_flight(&hint) : UNCOUNTED_ROWS;
}

/*
 * Narrows a new hint down to what that of a wider scan covers, with one range for each rank.  What
 * is reopened from now on reaches both.
 */
static void
start_from(Scan *scan, const Destination *queue, const ScanOptions *options)
{
	Hint wider;

	name_hint(&wider, queue, options);
	hint_begin(&wider);
	hint_check_out(&wider, false, scan->options.now);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		RangeSet *from = &wider.sets[unlogged];
		RangeSet *set = &scan->hint.sets[unlogged];

		for (int i = 0; i < wider.inserts[unlogged].count; i++)
			range_set_open(from, &wider.inserts[unlogged].ranges[i].span);
		set->count = 0;
		for (const Range *range = from->ranges; range < from->ranges + from->count; range++)
			if (set->count > 0 &&
				set->ranges[set->count - 1].span.last.rank == range->span.first.rank)
				set->ranges[set->count - 1].span.last = range->span.last;
			else
				range_set_push(set, &(Range){range->span, BLOCKER_NONE, 0});
	}
	hint_end(&wider);
}

static void
open_ended_inserts(Scan *scan, bool unlogged)
{
	RangeSet *inserts = &scan->hint.inserts[unlogged];

	for (int i = inserts->count - 1; i >= 0; i--)
	{
		Range *insert = &inserts->ranges[i];

		blocker_refresh(&insert->blocker, scan->horizon, scan->epoch);
		if (blocker_lets_me_pass(&insert->blocker))
		{
			range_set_open(&scan->hint.sets[unlogged], &insert->span);
			*insert = inserts->ranges[--inserts->count];
		}
	}
}

Scan *
scan_begin(TablePair *tables, const Destination *queue, const ScanOptions *options)
{
	Scan *scan = palloc(sizeof(Scan));
	Hint *hint = &scan->hint;

	scan->tables = tables;
	scan->options = *options;
	scan->horizon = duration_add(options->now, options->lookahead_ms);
	scan->epoch = liveness_epoch();
	scan->current = NULL;
	scan->saw_transaction_end = false;

	scan->uses_hint = name_hint(hint, queue, options);
	hint_begin(hint);
	scan->uses_hint = scan->uses_hint && hint_check_out(hint, !options->is_one_off, options->now);
	if (scan->uses_hint && hint->is_new && hint->kind == HINT_IN_FLIGHT && options->is_for_tenant)
		start_from(scan, queue, &(ScanOptions){.purpose = SCAN_IN_FLIGHT});

	/* No index has the untagged rows alone, so each new selector would read the whole queue. */
	if (scan->uses_hint && hint->is_new && hint->kind == HINT_UNTAGGED && options->tag != 0)
		start_from(scan, queue, &(ScanOptions){.is_for_tenant = true, .rank = options->rank});

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Walker *walker = &scan->walkers[unlogged];

		open_ended_inserts(scan, unlogged);
		walker->unlogged = unlogged;
		walker->old = &hint->sets[unlogged];
		walker->next_range = 0;
		range_set_start(&walker->kept, walker->old->is_counted ? COUNTED_RANGES : USUAL_RANGES,
						hint->most_ranges);
		walker->kept.is_counted = walker->old->is_counted;
		walker->reading = walker->is_open = false;
		walker->row = NULL;
		if (unlogged && hint->is_new &&
			(!store_is_readable(STORE_MESSAGE, true) ||
			 message_table_is_unused(table_pair_get(tables, true))))
			walker->old->count = 0;
	}
	return scan;
}

static void
keep_range(Scan *scan, Walker *walker, const Range *range, bool adjacent)
{
	if (!blocker_is_permanent(&range->blocker))
		range_set_append(&walker->kept, range, adjacent, scan->options.now, scan->epoch);
}

/* The next range of the old hint, brought up to date. */
static Range *
take_range(Scan *scan, Walker *walker)
{
	Range *range = &walker->old->ranges[walker->next_range++];
	TransactionId xid = range->blocker.xid;

	blocker_refresh(&range->blocker, scan->horizon, scan->epoch);
	scan->saw_transaction_end |= range->blocker.xid != xid;
	if (scan->hint.tidy && range->waiting > 0 && !TransactionIdIsValid(range->blocker.xid) &&
		!blocker_is_permanent(&range->blocker))
		range->blocker = BLOCKER_NONE;
	if (blocker_is_none(&range->blocker))
		range->waiting = 0;
	return range;
}

static bool
start_next_range(Scan *scan, Walker *walker)
{
	while (walker->next_range < walker->old->count)
	{
		const Range *range = take_range(scan, walker);

		if (blocker_lets_me_pass(&range->blocker))
		{
			walker->rest = range->span;
			walker->rest_blocker = range->blocker;
			walker->reading = walker->needs_seek = true;
			walker->kept_at = -1;
			return true;
		}
		keep_range(scan, walker, range, false);
	}
	return false;
}

static void
seek(Scan *scan, Walker *walker, Position last)
{
	if (!walker->is_open)
		message_cursor_open(&walker->cursor, table_pair_get(scan->tables, walker->unlogged),
							&scan->options.subset, scan->options.snapshot);
	walker->is_open = true;
	walker->needs_seek = false;
	if (scan->options.is_for_tenant && last.rank > walker->rest.first.rank)
		last = position_rank_end(walker->rest.first.rank);
	walker->sought = last;
	message_cursor_seek(&walker->cursor, scan->hint.owner.queue.key, &walker->rest.first, &last);
}

/* Where to stop at first, when the range may be long and only its start may be needed. */
static Position
first_stop(const Scan *scan, const Span *span)
{
	Position stop = position_rank_end(span->first.rank);

	if (TIMESTAMP_NOT_FINITE(span->first.due) || scan->options.is_for_tenant ||
		scan->options.purpose == SCAN_IN_FLIGHT)
		return span->last;
	stop.due = span->first.due + FIRST_WINDOW_USECS;
	if (span->first.due == batch_due && span->first.id < stop.id - FIRST_WINDOW_IDS)
		stop = (Position){stop.rank, batch_due, span->first.id + FIRST_WINDOW_IDS};
	return position_compare(&stop, &span->last) < 0 ? stop : span->last;
}

static MessageRow *
read_row(Scan *scan, Walker *walker)
{
	MessageRow *row;

	if (walker->needs_seek)
		seek(scan, walker, first_stop(scan, &walker->rest));
	while ((row = message_cursor_next(&walker->cursor)) == NULL &&
		   position_compare(&walker->sought, &walker->rest.last) < 0)
	{
		walker->rest.first = walker->sought.due == TIME_NEVER
								 ? position_rank_start(walker->sought.rank + 1)
								 : position_after(walker->sought);
		if (position_compare(&walker->rest.first, &walker->rest.last) > 0)
			break;
		seek(scan, walker, walker->rest.last);
	}
	return row != NULL && position_compare(&row->position, &walker->rest.last) <= 0 ? row : NULL;
}

/* The rows that follow one that is not yet due, up to the next rank, are not due either. */
static void
skip_delayed(Scan *scan, Walker *walker, const Position *first)
{
	Range delayed = {{*first, walker->rest.last}, blocker_until(first->due), 0};

	walker->reading = walker->needs_seek = first->rank < walker->rest.last.rank;
	if (walker->reading)
	{
		delayed.span.last = position_rank_end(first->rank);
		walker->rest.first = position_rank_start(first->rank + 1);
	}
	keep_range(scan, walker, &delayed, false);
}

static bool
is_too_early(const Scan *scan, const MessageRow *message)
{
	return message->position.due > scan->options.now && scan->options.purpose < SCAN_ALL;
}

static MessageRow *
peek(Scan *scan, Walker *walker)
{
	while (walker->row == NULL && (walker->reading || start_next_range(scan, walker)))
	{
		MessageRow *row = read_row(scan, walker);

		if (row == NULL)
			walker->reading = false;
		else if (is_too_early(scan, row))
		{
			/* The rows with one id come in no order of time. */
			if (scan->options.subset.id == 0)
				skip_delayed(scan, walker, &row->position);
		}
		else if (!scan->options.is_for_tenant || row->tenant_key == scan->options.subset.tenant)
		{
			if (row->position.due == last_read.due && row->position.id != last_read.id)
				batch_due = last_read.due;
			last_read = row->position;
			walker->row = row;
			walker->rest.first = row->position;
		}
	}
	return walker->row;
}

MessageRow *
scan_next(Scan *scan)
{
	MessageRow *logged = peek(scan, &scan->walkers[false]);
	MessageRow *unlogged = peek(scan, &scan->walkers[true]);
	bool is_unlogged =
		unlogged != NULL &&
		(logged == NULL || position_compare(&unlogged->position, &logged->position) < 0);
	MessageRow *row = is_unlogged ? unlogged : logged;

	scan->current = &scan->walkers[is_unlogged];
	if (row != NULL)
	{
		scan->current->row = NULL;
		scan->current->rest.first = position_after(row->position);
	}
	return row;
}

/* Gives false if there is no room for it. */
static bool
keep_insert(Scan *scan, RangeSet *inserts, const Range *range)
{
	for (Range *insert = inserts->ranges; insert < inserts->ranges + inserts->count; insert++)
		if (insert->blocker.xid == range->blocker.xid &&
			span_distance(&insert->span, &range->span) <= INSERT_GAP)
		{
			span_cover(&insert->span, &range->span);
			return true;
		}
	if (inserts->count >= Min(MAX_INSERTS, scan->hint.most_ranges))
		return false;
	range_set_push(inserts, range);
	return true;
}

void
scan_keep(Scan *scan, Blocker blocker)
{
	Walker *walker = scan->current;
	const Row *row = &walker->cursor.cursor.row;
	Range range = {span_of(walker->cursor.current.position), blocker,
				   !blocker_is_none(&blocker) || scan->options.purpose == SCAN_IN_FLIGHT};

	if (scan->options.purpose != SCAN_MAINTENANCE && !walker->kept.is_counted &&
		row_is_inserted_by_other(row) && blocker.xid == row->inserter &&
		keep_insert(scan, &scan->hint.inserts[walker->unlogged], &range))
		return;
	keep_range(scan, walker, &range, walker->kept_at + 1 == walker->cursor.cursor.fetched);
	if (!blocker_is_permanent(&blocker))
		walker->kept_at = walker->cursor.cursor.fetched;
}

bool
scan_covers(const Scan *scan, const MessageRow *message)
{
	int64 correlation = scan->options.subset.correlation;

	return message->queue == scan->hint.owner.queue.key && !is_too_early(scan, message) &&
		   (correlation == 0 || message_correlation(message) == correlation);
}

bool
scan_saw_transaction_end(const Scan *scan)
{
	return scan->saw_transaction_end;
}

int64
scan_effort(const Scan *scan)
{
	int64 effort = 0;

	for (int unlogged = 0; unlogged < 2; unlogged++)
		if (scan->walkers[unlogged].is_open)
			effort += scan->walkers[unlogged].cursor.cursor.fetched;
	return effort;
}

/* Keeps all that was not read. */
static void
finish_walker(Scan *scan, Walker *walker)
{
	if (walker->is_open)
		message_cursor_close(&walker->cursor);
	if (walker->reading && position_compare(&walker->rest.first, &walker->rest.last) <= 0)
		keep_range(scan, walker, &(Range){walker->rest, walker->rest_blocker, 0}, false);
	while (walker->next_range < walker->old->count)
		keep_range(scan, walker, take_range(scan, walker), false);
}

static void
sum_up(const Scan *scan, const RangeSet *set, ScanResult *result)
{
	TimestampTz poll = duration_add(scan->options.now, TRANSACTION_POLL_MS);

	for (int i = 0; i < set->count; i++)
	{
		const Blocker *blocker = &set->ranges[i].blocker;
		TimestampTz due = set->ranges[i].span.first.due;

		result->next = Min(result->next, blocker_is_none(blocker) ? poll : blocker->until);
		if (TransactionIdIsValid(blocker->xid))
			result->next = Min(result->next, poll);
		result->waiting += set->ranges[i].waiting;
		if (due > scan->options.now && !set->is_counted)
			result->first_delayed = Min(result->first_delayed, due);
		else if (scan->options.is_for_tenant || set->is_counted)
			result->blocker = blocker_merge(&result->blocker, blocker, scan->epoch);
	}
}

ScanResult
scan_end(Scan *scan)
{
	const RangeSet *kept[] = {&scan->walkers[false].kept, &scan->walkers[true].kept};
	ScanResult result = SCAN_LEFT_NOTHING;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		finish_walker(scan, &scan->walkers[unlogged]);
		sum_up(scan, kept[unlogged], &result);
		sum_up(scan, &scan->hint.inserts[unlogged], &result);
	}
	if (scan->uses_hint && scan_may_save_hints(scan->tables))
		hint_check_in(&scan->hint, kept, scan->options.now);

	for (int unlogged = 0; unlogged < 2; unlogged++)
		range_set_end(&scan->walkers[unlogged].kept);
	hint_end(&scan->hint);
	pfree(scan);
	return result;
}
