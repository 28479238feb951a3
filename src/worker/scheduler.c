/*
 * scheduler.c
 *	  The worker's sending of what schedules have due.
 *
 * One transaction deletes a schedule's row, sends its message and inserts the row with the next
 * time.  A kill, a crash, a failover or a dump thus has both the message and the step, or neither,
 * and that is all that "exactly once" rests on.  The stored time only moves forward, so a clock
 * that steps back sends nothing twice.
 *
 * A time that is found late is still sent if the scheduler was merely busy.  It was "missed", and
 * is subject to the schedule's choice, if nothing was watching when it came.  Each run promises to
 * be back by the first time that it knows of, which tells the cases apart:
 *
 *		a backlog						not missed: the row's time is the promised one, or later
 *		a new worker					missed: nothing was promised
 *		a restore, or a late commit		missed: the row's time is before the promised one
 *		a stall, or a step forward		missed: the run comes long after the promised time
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/subtransaction.h"
#include "cron/cron.h"
#include "lock/locks.h"
#include "ops/schedule.h"
#include "shmem/segment.h"
#include "tables/schedule.h"
#include "worker/copies.h"
#include "worker/failure.h"
#include "worker/scheduler.h"

/* A transaction has fewer subtransactions than a backend can list, which keeps snapshots cheap. */
#define SLICE_SCHEDULES 48
#define SLICE_USECS (20 * USECS_PER_MSEC)
#define MESSAGES_PER_FIRING 12

/* A time that is sent this soon was not missed, and a scheduler this late was not running. */
#define PUNCTUAL_USECS USECS_PER_SEC
#define STALL_USECS (5 * USECS_PER_SEC)

/*
 * A send gives way to a lock almost at once, since all other schedules wait behind it.  Thousands
 * may be blocked alike, so once one has waited in vain, none waits at all for a while.
 */
#define LOCK_PATIENCE "10ms"
#define IMPATIENT_MS 1000

#define MIN_RETRY_USECS (200 * USECS_PER_MSEC)
#define MAX_RETRY_USECS USECS_PER_MINUTE

/* One schedule's share of a run. */
typedef struct Firing
{
	Schedule *schedule;
	TimestampTz now;
	Cron cron;
	TimestampTz following; /* the first time after now, once that is known */
} Firing;

/* What the last run left. */
static struct
{
	TimestampTz promised;
	TimestampTz ended_at;
} last_run = {TIME_NEVER, TIME_PAST};

/* No row is before this.  Under an old snapshot, the index has one there for each time sent. */
static TimestampTz search_from = TIME_PAST;

/* Nothing was watching when a row with an earlier time came due. */
static TimestampTz unwatched_before = TIME_PAST;

static TimestampTz loaded_at;
static int64 impatient_until = 0;

bool
scheduler_load(void)
{
	DueSchedules all = schedule_find_due(TIME_PAST, TIME_NEVER, 0, copies_hold_back);

	loaded_at = segment_stamp();
	search_from = TIME_PAST;
	return Min(all.busy_at, all.other_at) != TIME_NEVER;
}

static int
times_to_keep(const Schedule *schedule, TimestampTz now)
{
	if (schedule->next_at < unwatched_before && now - schedule->next_at > PUNCTUAL_USECS)
		return schedule->missed;

	/* A time that failed is tried until the next one comes. */
	return schedule->last_error != NULL ? Max(schedule->missed, MISSED_LATEST) : MISSED_ALL;
}

static void
skip_missed_times(void *argument)
{
	Firing *firing = argument;
	Schedule *schedule = firing->schedule;

	firing->cron = cron_compile(schedule->cron, schedule->timezone, schedule->origin);
	firing->following = cron_next(&firing->cron, firing->now);
	schedule->owed_at = cron_skip(&firing->cron, schedule->owed_at, firing->now,
								  times_to_keep(schedule, firing->now));
}

/* If it fails, the end of the subtransaction restores the setting. */
static void
send_owed_time(void *argument)
{
	Firing *firing = argument;
	Schedule *schedule = firing->schedule;
	TimestampTz next = cron_next(&firing->cron, schedule->owed_at);
	int nest_level = NewGUCNestLevel();

	set_config_option("lock_timeout", LOCK_PATIENCE, PGC_SUSET, PGC_S_OVERRIDE, GUC_ACTION_SAVE,
					  true, 0, false);
	schedule_send(schedule, schedule->owed_at);
	AtEOXact_GUC(true, nest_level);

	schedule->last_at = schedule->owed_at;
	schedule->owed_at = next;
	schedule->last_error = NULL;
}

/* The longer a time is overdue, the longer the wait.  A lock that soon goes is no failure. */
static void
plan_retry(Firing *firing, const ErrorData *error)
{
	Schedule *schedule = firing->schedule;
	int64 overdue = firing->now - schedule->owed_at;
	bool was_busy = error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
					error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;

	if (was_busy && impatient_until <= clock_monotonic())
		impatient_until = duration_add(clock_monotonic(), IMPATIENT_MS);
	if (!was_busy || overdue > STALL_USECS)
	{
		char *text = failure_describe(error);

		if (schedule->last_error == NULL)
			ereport(LOG, errmsg("jmsq schedule \"%s\" has failed: %s", schedule->name, text));
		schedule->last_error = text;
	}
	schedule->next_at =
		Min(firing->now + Min(Max(overdue, MIN_RETRY_USECS), MAX_RETRY_USECS), firing->following);
}

/* One that still owes times afterwards goes to the back of the line.  Gives how many it tried. */
static int
fire(Schedule *schedule, TimestampTz now)
{
	Firing firing = {.schedule = schedule, .now = now, .following = TIME_NEVER};
	ErrorData *error = subtransaction_try(skip_missed_times, &firing);
	int tried = 0;

	lock_refuse_waits(clock_monotonic() < impatient_until);
	for (; error == NULL && schedule->owed_at <= now && tried < MESSAGES_PER_FIRING; tried++)
		error = subtransaction_try(send_owed_time, &firing);
	lock_refuse_waits(false);

	if (error != NULL)
		plan_retry(&firing, error);
	else
		schedule->next_at = Max(schedule->owed_at, now);
	return tried;
}

/* Takes a schedule out of the table, unless it has gone or somebody is changing it. */
static Schedule *
claim(const DueSchedule *due)
{
	ScheduleLock lock;

	if (!schedule_try_lock(&lock, due, loaded_at))
		return NULL;
	schedule_take_out(&lock);
	schedule_unlock(&lock);
	return lock.current;
}

static void
run_slice(List *rows, TimestampTz now)
{
	MemoryContext firing_context =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq schedule", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(firing_context);
	int64 until = clock_monotonic() + SLICE_USECS;
	int tried = 0;

	foreach_ptr (const DueSchedule, due, rows)
	{
		Schedule *schedule = claim(due);

		if (schedule == NULL)
			continue;

		/* It may have been replaced just now, or be the later of two rows with one name. */
		if (schedule->next_at <= now)
			tried += fire(schedule, now);
		schedule_put_back(schedule, segment_stamp());
		MemoryContextReset(firing_context);
		if (tried >= SLICE_SCHEDULES || clock_monotonic() >= until)
			break;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(firing_context);
}

/* A rollback brings back the rows that a run had moved on. */
static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT)
		search_from = TIME_PAST;
}

TimestampTz
scheduler_run(void)
{
	TimestampTz now = segment_clock();
	DueSchedules due = schedule_find_due(search_from, now, SLICE_SCHEDULES, copies_hold_back);
	bool has_stalled;

	if (last_run.ended_at == TIME_PAST)
	{
		RegisterXactCallback(on_transaction_event, NULL);
		last_run.ended_at = now;
	}
	has_stalled = now - STALL_USECS > Max(last_run.promised, last_run.ended_at);
	unwatched_before = Max(unwatched_before, has_stalled ? now : Min(last_run.promised, now));
	if (due.rows != NIL)
	{
		run_slice(due.rows, now);
		due = schedule_find_due(search_from, now, 0, copies_hold_back);
	}

	search_from = Min(due.busy_at, due.other_at);
	last_run.ended_at = segment_clock();

	/* The commit of another's change is announced, but its rollback is not. */
	last_run.promised = due.busy_at == TIME_NEVER
							? due.other_at
							: Min(due.other_at, last_run.ended_at + MIN_RETRY_USECS);
	return last_run.promised;
}
