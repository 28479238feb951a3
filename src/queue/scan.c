/*
 * scan.c
 *	  Reads a queue in delivery order, skipping what a hint rules out, and improves the hint.
 *
 * A queue has rows in two tables.  Each is read by a walker, which goes through the ranges of the
 * old hint and builds the new one: ranges whose obstacle stands are copied, and the others are read
 * and replaced by what the caller keeps.  A table with nothing to read is not even opened.
 */
#include "postgres.h"

#include "base/duration.h"
#include "base/settings.h"
#include "queue/scan.h"

/* Nothing announces the end of a prepared transaction. */
#define TRANSACTION_POLL_MS 100

/*
 * A B-tree scan checks every entry of a leaf page that is within its bounds before it gives the
 * first.  A receive from a backlog mostly wants one, so it tries a short stretch before the rest.
 */
#define FIRST_WINDOW_USECS 2000

typedef struct Walker
{
	bool unlogged;
	RangeSet *old;
	int next_range;
	RangeSet kept;

	bool reading; /* "rest" is what remains of a range */
	bool needs_seek;
	Span rest;
	Position sought; /* where the cursor will stop */
	MessageRow *row; /* the next row, once it has been read */
	int64 kept_at;	 /* the cursor's effort when a row of this range was last kept */

	bool is_open;
	MessageCursor cursor;
} Walker;

struct Scan
{
	Twins *tables;
	ScanOptions options;
	TimestampTz horizon;
	int64 epoch;
	bool saw_transaction_end;
	Hint hint;
	Walker walkers[2];
	Walker *current; /* of the row last given */
};

static bool
uses_hint(const Scan *scan)
{
	return scan->options.purpose == SCAN_RECEIVE || scan->options.purpose == SCAN_UPKEEP;
}

Scan *
scan_begin(Twins *tables, const Destination *queue, const ScanOptions *options)
{
	Scan *scan = palloc(sizeof(Scan));

	scan->tables = tables;
	scan->options = *options;
	scan->horizon = duration_add(options->now, options->lookahead_ms);
	scan->epoch = liveness_epoch();
	scan->current = NULL;
	scan->saw_transaction_end = false;
	if (!settings.use_hints && uses_hint(scan))
		scan->options.purpose = SCAN_UNHINTED;

	/* Which rows are exhausted depends on the limit, so a new limit needs a new hint. */
	scan->hint.queue = queue->id;
	scan->hint.tag = options->tag ^ queue->max_deliveries;
	scan->hint.for_upkeep = options->purpose == SCAN_UPKEEP;
	scan->hint.tidy = false;
	if (uses_hint(scan) && !hint_check_out(&scan->hint, !options->is_one_off, options->now))
		scan->options.purpose = SCAN_UNHINTED;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Walker *walker = &scan->walkers[unlogged];

		walker->unlogged = unlogged;
		walker->old = &scan->hint.sets[unlogged];
		walker->next_range = walker->kept.count = 0;
		walker->reading = walker->is_open = false;
		walker->row = NULL;
		if (!uses_hint(scan))
		{
			walker->old->count = store_is_readable(STORE_MESSAGE, unlogged) ? 1 : 0;
			walker->old->ranges[0] = (Range){span_everything(), OBSTACLE_NONE, 0};
		}
	}
	return scan;
}

static void
keep_range(Scan *scan, Walker *walker, const Range *range, bool adjacent)
{
	if (!obstacle_is_permanent(&range->obstacle))
		range_set_append(&walker->kept, range, adjacent, scan->options.now, scan->epoch);
}

/* The next range of the old hint, brought up to date. */
static Range *
take_range(Scan *scan, Walker *walker)
{
	Range *range = &walker->old->ranges[walker->next_range++];
	TransactionId xid = range->obstacle.xid;

	obstacle_refresh(&range->obstacle, scan->horizon, scan->epoch);
	scan->saw_transaction_end |= range->obstacle.xid != xid;
	if (scan->hint.tidy && range->waiting > 0 && !TransactionIdIsValid(range->obstacle.xid) &&
		!obstacle_is_permanent(&range->obstacle))
		range->obstacle = OBSTACLE_NONE;
	if (obstacle_is_none(&range->obstacle))
		range->waiting = 0;
	return range;
}

static bool
start_next_range(Scan *scan, Walker *walker)
{
	while (walker->next_range < walker->old->count)
	{
		const Range *range = take_range(scan, walker);

		if (obstacle_is_none(&range->obstacle))
		{
			walker->rest = range->span;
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
		message_cursor_open(&walker->cursor, twins_get(scan->tables, walker->unlogged),
							scan->options.correlation, scan->options.snapshot);
	walker->is_open = true;
	walker->needs_seek = false;
	walker->sought = last;
	message_cursor_seek(&walker->cursor, scan->hint.queue.key, &walker->rest.first, &last);
}

/* Where to stop at first, when the range may be long and only its start may be needed. */
static Position
first_stop(const Span *span)
{
	Position stop = position_rank_end(span->first.rank);

	if (TIMESTAMP_NOT_FINITE(span->first.due))
		return span->last;
	stop.due = span->first.due + FIRST_WINDOW_USECS;
	return position_compare(&stop, &span->last) < 0 ? stop : span->last;
}

static MessageRow *
read_row(Scan *scan, Walker *walker)
{
	MessageRow *row;

	if (walker->needs_seek)
		seek(scan, walker, first_stop(&walker->rest));
	row = message_cursor_next(&walker->cursor);
	if (row == NULL && position_compare(&walker->sought, &walker->rest.last) < 0)
	{
		walker->rest.first = position_after(walker->sought);
		seek(scan, walker, walker->rest.last);
		row = message_cursor_next(&walker->cursor);
	}
	return row != NULL && position_compare(&row->position, &walker->rest.last) <= 0 ? row : NULL;
}

/* The rows that follow one that is not yet due, up to the next rank, are not due either. */
static void
skip_delayed(Scan *scan, Walker *walker, const Position *first)
{
	Range delayed = {{*first, walker->rest.last}, obstacle_until(first->due), 0};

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
	return message->position.due > scan->options.now && scan->options.purpose != SCAN_ALL;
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
			skip_delayed(scan, walker, &row->position);
		else
		{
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

void
scan_keep(Scan *scan, Obstacle obstacle)
{
	Walker *walker = scan->current;
	Range range = {span_of(walker->cursor.current.position), obstacle,
				   obstacle_is_none(&obstacle) ? 0 : 1};

	keep_range(scan, walker, &range, walker->kept_at + 1 == walker->cursor.cursor.fetched);
	if (!obstacle_is_permanent(&obstacle))
		walker->kept_at = walker->cursor.cursor.fetched;
}

bool
scan_covers(const Scan *scan, const MessageRow *message)
{
	int64 correlation = scan->options.correlation;

	return message->queue == scan->hint.queue.key && !is_too_early(scan, message) &&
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

/* Keeps all that was not read.  Gives the first time at which a kept range may clear. */
static TimestampTz
finish_walker(Scan *scan, Walker *walker)
{
	TimestampTz poll = duration_add(scan->options.now, TRANSACTION_POLL_MS);
	TimestampTz next = TIME_NEVER;

	if (walker->is_open)
		message_cursor_close(&walker->cursor);
	if (walker->reading && position_compare(&walker->rest.first, &walker->rest.last) <= 0)
		keep_range(scan, walker, &(Range){walker->rest, OBSTACLE_NONE, 0}, false);
	while (walker->next_range < walker->old->count)
		keep_range(scan, walker, take_range(scan, walker), false);

	for (int i = 0; i < walker->kept.count; i++)
	{
		const Obstacle *obstacle = &walker->kept.ranges[i].obstacle;

		next = Min(next, obstacle_is_none(obstacle) ? poll : obstacle->until);
		if (TransactionIdIsValid(obstacle->xid))
			next = Min(next, poll);
	}
	return next;
}

TimestampTz
scan_end(Scan *scan)
{
	TimestampTz logged = finish_walker(scan, &scan->walkers[false]);
	TimestampTz unlogged = finish_walker(scan, &scan->walkers[true]);
	const RangeSet *kept[] = {&scan->walkers[false].kept, &scan->walkers[true].kept};

	if (uses_hint(scan))
		hint_check_in(&scan->hint, kept, scan->options.now);
	pfree(scan);
	return Min(logged, unlogged);
}
