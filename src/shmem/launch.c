/*
 * launch.c
 *	  Sees to it that a database has one worker.
 *
 * Any process may start a worker, and the first worker to take office has the job.
 *
 * - Two callers find no worker.  The first puts off further launches, so one starts.
 * - A launch comes to nothing, or is very slow.  Nobody learns which, so after START_TIMEOUT_MS
 *   there is another.  If both arrive, the second finds the office taken and exits.
 * - A caller sees the worker in office just as it leaves for want of clients.  The caller was
 *   connected by then, and the worker counts the clients again once it is out of office.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "shmem/agenda_record.h"
#include "shmem/launch.h"

#define START_TIMEOUT_MS 3000
#define RETRY_MS 500

BackgroundWorker
launch_describe(const char *kind, bool connects)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | (connects ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "jmsq",
	};

	snprintf(process.bgw_name, BGW_MAXLEN, "jmsq %s", kind);
	snprintf(process.bgw_type, BGW_MAXLEN, "jmsq %s", kind);
	snprintf(process.bgw_function_name, BGW_MAXLEN, "jmsq_%s_main", kind);
	return process;
}

/*
 * pg_upgrade copies the transaction counters of a server that it expects to be idle, so whatever a
 * process of jmsq's wrote then would belong to a transaction of the new server's future.
 */
bool
launch_is_allowed(void)
{
	return IsUnderPostmaster && !IsBinaryUpgrade && !RecoveryInProgress();
}

static bool
register_worker(Oid database)
{
	BackgroundWorker process = launch_describe("worker", true);

	process.bgw_main_arg = ObjectIdGetDatum(database);
	return RegisterDynamicBackgroundWorker(&process, NULL);
}

bool
launch_worker(Agenda *agenda)
{
	int64 now = clock_monotonic();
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
	if (!launch || register_worker(agenda->database))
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
launch_ensure_worker(void)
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
launch_take_office(void)
{
	bool vacant;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	SpinLockAcquire(&my_agenda->mutex);
	vacant = my_agenda->status != WORKER_RUNNING;
	if (vacant)
	{
		my_agenda->is_watched = false;
		my_agenda->status = WORKER_RUNNING;
		my_agenda->worker = MyProcNumber;
		my_agenda->warned = false;
		my_agenda->pools = PG_UINT32_MAX;
		for (int task = 0; task < TASK_COUNT; task++)
			my_agenda->times[task] = TIME_PAST;
	}
	SpinLockRelease(&my_agenda->mutex);
	LWLockRelease(&agenda_directory->lock);
	return vacant;
}

void
launch_leave_office(void)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->status = WORKER_ABSENT;
	my_agenda->launch_at = 0;
	SpinLockRelease(&my_agenda->mutex);
}
