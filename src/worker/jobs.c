/*
 * jobs.c
 *	  Whether the worker runs its database's schedules and handlers, and when.
 *
 * A commit of jmsq.schedule or jmsq.handle announces itself before its cache invalidations go out,
 * so an announcement makes the worker read the tables whatever their generation says.  Changes that
 * nobody announces, as by a restore or COMMIT PREPARED, show in the generation at the next refresh.
 *
 * Restored jobs wait for the end of the restore, since until then their tables, rights and queue
 * settings may be missing.  The restore has its lock before its rows are visible, so the lock is
 * tested after they are read.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/settings.h"
#include "lock/locks.h"
#include "shmem/worker_state.h"
#include "store/replica.h"
#include "store/store.h"
#include "worker/autostart.h"
#include "worker/database_settings.h"
#include "worker/dispatcher.h"
#include "worker/jobs.h"
#include "worker/scheduler.h"
#include "worker/step.h"

#define REFRESH_INTERVAL_MS 500
#define RETRY_SCHEDULES_MS 500

static JobsStatus status = JOBS_NONE;
static bool is_known = false;

/* What the tables held when they had these generations. */
static bool is_loaded = false;
static uint64 schedule_generation;
static uint64 handler_generation;
static bool has_schedules;
static bool has_handlers;
static bool included_copies;

static TimestampTz schedules_due_at = TIME_NEVER;

/* On the monotonic clock. */
static int64 refresh_at = 0;
static int64 schedules_not_before = 0;

static void
stop(JobsStatus reason)
{
	status = reason;
	is_loaded = false;
	schedules_due_at = TIME_NEVER;
	dispatcher_unload();
}

static void
load_changes(void)
{
	uint64 schedules = store_generation(STORE_SCHEDULE);
	uint64 handlers = store_generation(STORE_HANDLER);
	bool includes_copies = database_settings_ask_for_jobs();

	is_loaded &= includes_copies == included_copies;
	included_copies = includes_copies;
	if (!is_loaded || schedules != schedule_generation)
	{
		has_schedules = scheduler_load();
		schedules_due_at = has_schedules ? TIME_PAST : TIME_NEVER;
	}
	if (!is_loaded || handlers != handler_generation)
		has_handlers = dispatcher_load();
	schedule_generation = schedules;
	handler_generation = handlers;
	is_loaded = true;
}

static void
refresh(void)
{
	if (replica_is_subscriber())
	{
		stop(JOBS_NONE);
		return;
	}
	database_settings_reload();
	load_changes();
	status = has_schedules || has_handlers ? JOBS_RUNNING : JOBS_NONE;
	if (!settings.run_jobs)
		stop(status == JOBS_NONE ? JOBS_NONE : JOBS_SWITCHED_OFF);
	else if (status == JOBS_RUNNING && lock_is_restoring())
		stop(JOBS_RESTORING);
}

/* Until a refresh has succeeded, what the last worker found stands. */
static void
publish_status(void)
{
	JobsStatus shown = status == JOBS_RUNNING && dispatcher_is_stuck() ? JOBS_NO_SLOT : status;

	if (is_known && shown != worker_state_jobs_status())
		worker_state_set_jobs_status(shown);
}

bool
jobs_refresh(void)
{
	bool succeeded;

	step_try(autostart_mend, "arranging to be started");
	succeeded = step_try(refresh, "reading schedules and handlers");
	if (succeeded && !step_found_extension())
		stop(JOBS_NONE);
	is_known |= succeeded;
	refresh_at = duration_add(clock_monotonic(), REFRESH_INTERVAL_MS);
	publish_status();
	return succeeded;
}

static void
send_scheduled(void)
{
	schedules_due_at = replica_is_subscriber() ? TIME_NEVER : scheduler_run();
}

static int64
run_schedules(void)
{
	TimestampTz now = segment_clock();

	if (schedules_due_at <= now && schedules_not_before <= clock_monotonic())
	{
		schedules_due_at = TIME_NEVER;
		if (!step_try(send_scheduled, "running schedules"))
		{
			/* Loading tells the scheduler to forget where it had got to. */
			is_loaded = false;
			refresh_at = 0;
			schedules_due_at = TIME_PAST;
			schedules_not_before = duration_add(clock_monotonic(), RETRY_SCHEDULES_MS);
		}
	}
	return Max(schedules_not_before, step_monotonic_time(schedules_due_at));
}

int64
jobs_run(void)
{
	int64 schedules_at;
	int64 handlers_at;

	if (worker_state_take_jobs_change())
	{
		is_loaded = false;
		refresh_at = 0;
	}
	if (clock_monotonic() >= refresh_at)
		jobs_refresh();
	schedules_at = run_schedules();
	handlers_at = dispatcher_run();
	publish_status();
	return Min(refresh_at, Min(schedules_at, handlers_at));
}
