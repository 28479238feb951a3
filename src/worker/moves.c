/*
 * moves.c
 *	  Which queues' messages the worker may move, so that one that fails holds up no other.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "lock/locks.h"
#include "shmem/segment.h"
#include "shmem/stats.h"
#include "store/replica.h"
#include "worker/moves.h"

/* The queue that is to blame if the current transaction fails. */
static QueueId suspect;
static bool has_suspect = false;

/* Queues whose moves have failed, in TopMemoryContext.  They are left alone until forgiven. */
static List *failed_queues = NIL;
static int64 forgive_at;

/* A logical subscriber's rows are the publisher's to change. */
bool
moves_are_possible(void)
{
	return !replica_is_subscriber() && lock_try_maintenance();
}

bool
moves_begin(QueueId id)
{
	suspect = id;
	has_suspect = true;
	if (clock_monotonic() >= forgive_at)
	{
		list_free_deep(failed_queues);
		failed_queues = NIL;
	}
	foreach_ptr (const QueueId, failed, failed_queues)
		if (queue_id_equal(*failed, id))
			return false;
	return true;
}

MovesResult
moves_try(Step step, const char *activity)
{
	has_suspect = false;
	if (step_try(step, activity))
		return MOVES_DONE;
	if (!has_suspect)
		return MOVES_FAILED;

	forgive_at = duration_add(clock_monotonic(), RETRY_AFTER_ERROR_MS);
	failed_queues = step_append_copy(failed_queues, &suspect, sizeof(QueueId));
	stats_plan_maintenance(suspect, duration_add(segment_clock(), RETRY_AFTER_ERROR_MS));
	return MOVES_QUEUE_FAILED;
}
