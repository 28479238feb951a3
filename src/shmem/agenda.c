/*
 * agenda.c
 *	  Each database's worker: whether it runs, and when it next has something to do.
 *
 * A new worker starts with a sweep, so nothing planned here has to outlive the worker or the slot.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/procarray.h"
#include "storage/spin.h"

#include "base/compat.h"
#include "base/duration.h"
#include "shmem/agenda_record.h"

/* Unless a consumer is known to be idle, notifications are at least this far apart. */
#define COALESCE_MS 20

#define START_TIMEOUT_MS 3000
#define RETRY_MS 500

/* Releases the mutex, which the caller holds. */
static void
plan_and_release(Agenda *agenda, Task task, TimestampTz time)
{
	bool wake = time < agenda->times[task] && agenda->status == WORKER_RUNNING;
	int worker = agenda->worker;

	agenda->times[task] = Min(agenda->times[task], time);
	SpinLockRelease(&agenda->mutex);
	if (wake)
		SetLatch(&GetPGProcByNumber(worker)->procLatch);
}

void
agenda_plan(Task task, TimestampTz time)
{
	SpinLockAcquire(&my_agenda->mutex);
	plan_and_release(my_agenda, task, time);
}

void
agenda_plan_notification(uint32 pools, bool urgent)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->pools |= pools;
	plan_and_release(my_agenda, TASK_NOTIFY,
					 urgent ? TIME_PAST : my_agenda->notified_at + COALESCE_MS * USECS_PER_MSEC);
}

void
agenda_plan_sweep(Oid database, TimestampTz time)
{
	Agenda *agenda;

	if (time == TIME_NEVER)
		return;
	LWLockAcquire(&agenda_directory->lock, LW_SHARED);
	agenda = agenda_find(database);
	if (agenda != NULL)
	{
		SpinLockAcquire(&agenda->mutex);
		plan_and_release(agenda, TASK_SWEEP, time);
	}
	LWLockRelease(&agenda_directory->lock);
}

void
agenda_announce_jobs(void)
{
	agenda_plan(TASK_ROUTINE, TIME_PAST);
}

WorkerStatus
agenda_worker_status(void)
{
	return ((volatile Agenda *) my_agenda)->status;
}

/* With no database, this starts the launcher. */
static bool
register_process(Oid database)
{
	const char *role = OidIsValid(database) ? "worker" : "sentry";
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS |
					 (OidIsValid(database) ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "jmsq",
		.bgw_main_arg = ObjectIdGetDatum(database),
	};

	snprintf(process.bgw_name, BGW_MAXLEN, "jmsq %s", role);
	snprintf(process.bgw_type, BGW_MAXLEN, "jmsq %s", role);
	snprintf(process.bgw_function_name, BGW_MAXLEN, "jmsq_%s_main", role);
	return RegisterDynamicBackgroundWorker(&process, NULL);
}

/* Tries unless that was done a moment ago.  Gives false if it found no slot. */
static bool
launch_worker(Agenda *agenda)
{
	TimestampTz now = segment_clock();
	bool launch;

	SpinLockAcquire(&agenda->mutex);
	launch = agenda->status != WORKER_RUNNING && agenda->launch_at <= now;
	if (launch)
	{
		agenda->launch_at = duration_add(now, START_TIMEOUT_MS);
		if (agenda->status == WORKER_ABSENT)
			agenda->status = WORKER_STARTING;
	}
	SpinLockRelease(&agenda->mutex);
	if (!launch || register_process(agenda->database))
		return true;

	SpinLockAcquire(&agenda->mutex);
	if (agenda->status != WORKER_RUNNING)
	{
		agenda->status = WORKER_NO_SLOT;
		agenda->launch_at = duration_add(now, RETRY_MS);
	}
	SpinLockRelease(&agenda->mutex);
	return false;
}

void
agenda_ensure_worker(void)
{
	bool warn;

	if (agenda_worker_status() == WORKER_RUNNING || launch_worker(my_agenda))
		return;

	SpinLockAcquire(&my_agenda->mutex);
	warn = !my_agenda->warned;
	my_agenda->warned = true;
	SpinLockRelease(&my_agenda->mutex);
	if (warn)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("jmsq worker cannot start: no background worker slot is free"),
				errdetail("Messages are still delivered, but listeners are not notified, and only "
						  "jmsq.maintain() moves expired messages and dead letters."),
				errhint("Raise max_worker_processes."));
}

bool
agenda_take_office(void)
{
	bool vacant;

	SpinLockAcquire(&my_agenda->mutex);
	vacant = my_agenda->status != WORKER_RUNNING;
	if (vacant)
	{
		my_agenda->status = WORKER_RUNNING;
		my_agenda->worker = MyProcNumber;
		my_agenda->warned = false;
		my_agenda->pools = PG_UINT32_MAX;
		for (int task = 0; task < TASK_COUNT; task++)
			my_agenda->times[task] = TIME_PAST;
	}
	SpinLockRelease(&my_agenda->mutex);
	return vacant;
}

void
agenda_leave_office(void)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->status = WORKER_ABSENT;
	my_agenda->launch_at = TIME_PAST;
	SpinLockRelease(&my_agenda->mutex);
}

void
agenda_ask_for_watch(void)
{
	bool needs_launcher;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	my_agenda->is_watched = true;
	strlcpy(my_agenda->path, DatabasePath, sizeof(my_agenda->path));
	needs_launcher = agenda_directory->launcher_pid == 0;
	LWLockRelease(&agenda_directory->lock);
	if (needs_launcher)
		register_process(InvalidOid);
}

/* Gives whether the database has to be watched any longer. */
static bool
watch_database(Agenda *agenda)
{
	if (((volatile Agenda *) agenda)->status == WORKER_RUNNING || access(agenda->path, F_OK) != 0)
		return false;
	if (CountDBConnections(agenda->database) > 0)
		launch_worker(agenda);
	return true;
}

bool
agenda_watch(void)
{
	bool is_needed = false;
	bool is_in_the_way = false;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	if (agenda_directory->launcher_pid == 0 || agenda_directory->launcher_pid == MyProcPid)
	{
		for (Agenda *agenda = agenda_directory->agendas;
			 agenda < agenda_directory->agendas + MaxBackends; agenda++)
		{
			agenda->is_watched = agenda->is_watched && watch_database(agenda);
			is_needed |= agenda->is_watched;
			is_in_the_way |=
				agenda->members > 0 && ((volatile Agenda *) agenda)->status == WORKER_NO_SLOT;
		}
		is_needed &= !is_in_the_way;
		agenda_directory->launcher_pid = is_needed ? MyProcPid : 0;
	}
	LWLockRelease(&agenda_directory->lock);
	return is_needed;
}

void
agenda_leave_watch(void)
{
	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	if (agenda_directory->launcher_pid == MyProcPid)
		agenda_directory->launcher_pid = 0;
	LWLockRelease(&agenda_directory->lock);
}

TimestampTz
agenda_next_time(Task task)
{
	TimestampTz time;

	SpinLockAcquire(&my_agenda->mutex);
	time = my_agenda->times[task];
	SpinLockRelease(&my_agenda->mutex);
	return time;
}

bool
agenda_take(Task task, TimestampTz now)
{
	bool due;

	SpinLockAcquire(&my_agenda->mutex);
	due = my_agenda->times[task] <= now;
	if (due)
		my_agenda->times[task] = TIME_NEVER;
	SpinLockRelease(&my_agenda->mutex);
	return due;
}

/* Which pools have queues flagged for a notification? */
uint32
agenda_take_pools(TimestampTz now)
{
	uint32 pools;

	SpinLockAcquire(&my_agenda->mutex);
	pools = my_agenda->pools;
	my_agenda->pools = 0;
	my_agenda->notified_at = now;
	SpinLockRelease(&my_agenda->mutex);
	return pools;
}
