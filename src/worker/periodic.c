/*
 * periodic.c
 *	  What the worker does now and then: it removes what has expired or ended.
 *
 * Each task does a short slice in a transaction of its own, and has its own time.  One that is
 * long or fails thus holds up neither the others nor notifications.
 *
 * Messages expire in order of time, so one queue's backlog would hold up all that expire after it.
 * While that pass is behind, a scout runs ahead of it.  The scout moves nothing, and leaves what it
 * finds to each queue's maintenance, in which queues take turns.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/duration.h"
#include "destination/removal.h"
#include "maintenance/body_sweep.h"
#include "maintenance/history_trim.h"
#include "maintenance/maintenance.h"
#include "queue/last_value.h"
#include "shmem/segment.h"
#include "tables/dedupe.h"
#include "worker/moves.h"
#include "worker/periodic.h"

#define INTERVAL_MS 500
#define THOROUGH_INTERVAL_MS 60000

typedef struct PeriodicTask
{
	bool (*slice)(void); /* gives whether there is more to do at once */
	const char *activity;
	ExpiryProgress *progress; /* is put back if the slice fails; or NULL */
	int64 due_at;
} PeriodicTask;

static ExpiryProgress expiry = {{TIME_PAST, TIME_PAST}};
static ExpiryProgress scout = {{TIME_PAST, TIME_PAST}, .is_scout = true};

static const PeriodicTask *current;
static bool has_more;
static TimestampTz retired_since = TIME_PAST;

void
periodic_restart_expiry(void)
{
	expiry = EXPIRY_START;
}

static bool
clear_out(void)
{
	static int64 thorough_at = 0;

	if (clock_monotonic() >= thorough_at)
	{
		thorough_at = duration_add(clock_monotonic(), THOROUGH_INTERVAL_MS);
		periodic_restart_expiry();
		retired_since = TIME_PAST;
		maintenance_forget_roles();
	}
	removal_clean_up();
	return last_value_sweep(&retired_since, SLICE_ROWS) ||
		   dedupe_delete_expired(segment_clock(), SLICE_ROWS) >= SLICE_ROWS;
}

static bool
expire(void)
{
	maintenance_expire(current->progress, SLICE_ROWS, moves_begin);
	return current->progress->has_more;
}

static void
run_slice(void)
{
	has_more = moves_are_possible() && current->slice();
}

/* Gives the pause that should follow. */
static int64
run_task(const PeriodicTask *task)
{
	ExpiryProgress before = task->progress != NULL ? *task->progress : EXPIRY_START;
	MovesResult result;

	if (task->progress == &scout && !expiry.has_more)
	{
		memcpy(scout.since, expiry.since, sizeof(scout.since));
		return INTERVAL_MS;
	}
	current = task;
	has_more = false;
	result = moves_try(run_slice, task->activity);
	if (result == MOVES_DONE)
		return has_more ? 0 : INTERVAL_MS;
	if (task->progress != NULL)
		*task->progress = before;
	return result == MOVES_QUEUE_FAILED ? INTERVAL_MS : RETRY_AFTER_ERROR_MS;
}

/* All that are due are timed from one moment, so that an idle worker wakes once for them all. */
int64
periodic_run(void)
{
	static PeriodicTask tasks[] = {
		{clear_out, "clearing out"},
		{expire, "removing what has expired", &expiry},
		{expire, "looking for what has expired", &scout},
		{body_sweep, "deleting shared bodies"},
		{history_trim, "trimming history"},
	};
	int64 now = clock_monotonic();
	int64 next = PG_INT64_MAX;

	for (PeriodicTask *task = tasks; task < tasks + lengthof(tasks); task++)
	{
		if (task->due_at <= now)
			task->due_at = duration_add(now, run_task(task));
		next = Min(next, task->due_at);
	}
	return next;
}
