/*
 * history_trim.c
 *	  Deletes the events that are no longer shown.
 *
 * A round goes through the logs in the order of their keys, in slices.  It finds them in the index,
 * so it costs two probes where nobody keeps history, and it meets those of dropped destinations.
 *
 * Three races decide what may be deleted:
 *
 * - A destination is made again, and has new events, just after it was found missing.  Only events
 *	 are deleted that were committed before the destination was read.
 * - A restore loads the events before their destination.  A missing destination is therefore no
 *	 reason to delete logged events: only a cut is.
 * - Another transaction is deleting events that a cut hides, and rolls back.  A cut is deleted only
 *	 together with, or after, the last of them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/hash.h"
#include "lock/locks.h"
#include "maintenance/history_trim.h"
#include "queue/event_log.h"
#include "shmem/segment.h"

/* The size of a slice, in index entries.  Looking at a log counts as several. */
#define SLICE_EFFORT 5000
#define LOG_EFFORT 20

/* After a round the worker rests this long for each log, so many idle ones cost it little. */
#define REST_USECS 1000

#define FORGET_USECS (60 * USECS_PER_SEC)

/*
 * How far the deleting has got in a log.  It saves reading the deleted rows that an old snapshot
 * keeps.  A rollback or a late commit can leave an event behind it, so it is forgotten regularly.
 */
typedef struct Progress
{
	QueueKey log;
	TimestampTz reached[2];
} Progress;

/* Where the worker is between two slices. */
typedef struct Round
{
	QueueKey next_log;
	int64 logs_done;
	HTAB *progress;
} Round;

typedef struct Slice
{
	TablePair tables;
	Snapshot snapshot;
	int64 effort_left;
} Slice;

static bool
delete_before(Slice *slice, QueueKey key, bool unlogged, TimestampTz *reached, TimestampTz end)
{
	return *reached >= end || event_delete(table_pair_get(&slice->tables, unlogged), key, reached,
										   end - 1, slice->snapshot, &slice->effort_left);
}

static bool
has_events_before(Slice *slice, QueueKey log, bool unlogged, TimestampTz end)
{
	EventCursor cursor;
	bool found;

	event_cursor_open(&cursor, table_pair_get(&slice->tables, unlogged), log, TIME_PAST, end - 1,
					  ForwardScanDirection, slice->snapshot);
	found = event_cursor_next(&cursor) != NULL;
	event_cursor_close(&cursor);
	return found;
}

static void
delete_spent_cuts(Slice *slice, QueueKey log, TimestampTz last)
{
	if (has_events_before(slice, log, false, last) || has_events_before(slice, log, true, last))
		return;
	for (int unlogged = 0; unlogged < 2; unlogged++)
		delete_before(slice, event_cuts_of(log), unlogged, &(TimestampTz){TIME_PAST}, last + 1);
}

/* False if the slice ends first. */
static bool
trim_log(Slice *slice, Progress *progress)
{
	QueueKey log = progress->log;
	const Destination *destination = destination_read(log);
	TimestampTz cut = event_last_cut(&slice->tables, log, slice->snapshot);

	slice->effort_left -= LOG_EFFORT;
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		TimestampTz horizon = unlogged ? TIME_NEVER : TIME_PAST;

		if (destination != NULL)
			horizon = event_log_horizon(destination, segment_clock());
		if (!delete_before(slice, log, unlogged, &progress->reached[unlogged], Max(horizon, cut)))
			return false;
	}
	if (cut != TIME_PAST)
		delete_spent_cuts(slice, log, cut);
	return true;
}

static Round
round_start(MemoryContext context)
{
	return (Round){.next_log = PG_INT64_MIN,
				   .progress =
					   hash_table("jmsq history", sizeof(QueueKey), sizeof(Progress), context)};
}

/* Gives whether the round is over. */
static bool
run_slice(Round *round, int64 effort)
{
	Slice slice = {table_pair_open(STORE_EVENT, RowExclusiveLock), NULL, effort};
	QueueKey log = round->next_log;
	bool is_over = true;

	CommandCounterIncrement();
	slice.snapshot = RegisterSnapshot(GetLatestSnapshot());
	while (event_next_log(&slice.tables, &log))
	{
		bool found;
		Progress *progress = hash_search(round->progress, &log, HASH_ENTER, &found);

		if (!found)
			*progress = (Progress){log, {TIME_PAST, TIME_PAST}};
		round->next_log = log;
		if (slice.effort_left <= 0 || !trim_log(&slice, progress))
		{
			is_over = false;
			break;
		}
		round->logs_done++;
		log = event_cuts_of(log) + 1;
	}
	UnregisterSnapshot(slice.snapshot);
	table_pair_close(&slice.tables);
	return is_over;
}

bool
history_trim(void)
{
	static Round round;
	static int64 rest_until = 0;
	static int64 forget_at = 0;
	int64 now = clock_monotonic();

	if (now < rest_until || !lock_try_maintenance())
		return false;
	if (round.progress == NULL)
	{
		round = round_start(TopMemoryContext);
		forget_at = now + FORGET_USECS;
	}
	if (!run_slice(&round, SLICE_EFFORT))
		return true;

	rest_until = now + round.logs_done * REST_USECS;
	round.next_log = PG_INT64_MIN;
	round.logs_done = 0;
	if (now >= forget_at)
	{
		hash_destroy(round.progress);
		round.progress = NULL;
	}
	return false;
}

void
history_trim_all(void)
{
	Round round = round_start(CurrentMemoryContext);

	run_slice(&round, PG_INT64_MAX);
	hash_destroy(round.progress);
}
