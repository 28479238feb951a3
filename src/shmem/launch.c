/*
 * launch.c
 *	  Sees to it that a database has one worker.
 *
 * Any process may start a worker, and the first worker to register has the job.
 *
 * - Two callers find no worker.  The first puts off further launches, so one starts.
 * - A launch comes to nothing, or is very slow.  Nobody learns which, so after START_TIMEOUT_MS
 *   there is another.  If both arrive, the second cannot register, and exits.
 * - A caller sees the worker registered just as it leaves for want of clients.  The caller was
 *   connected by then, and the worker counts the clients again once it has unregistered.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/proc.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "shmem/launch.h"
#include "shmem/worker_directory.h"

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
launch_worker(WorkerState *state)
{
	int64 now = clock_monotonic();
	bool launch;

	SpinLockAcquire(&state->mutex);
	launch = state->status != WORKER_RUNNING && state->launch_at <= now;
	if (launch)
	{
		state->launch_at = duration_add(now, START_TIMEOUT_MS);
		if (state->status == WORKER_ABSENT)
			state->status = WORKER_STARTING;
	}
	SpinLockRelease(&state->mutex);
	if (!launch || register_worker(state->database))
		return true;

	SpinLockAcquire(&state->mutex);
	if (state->status != WORKER_RUNNING)
	{
		state->status = WORKER_NO_SLOT;
		state->launch_at = duration_add(now, RETRY_MS);
	}
	SpinLockRelease(&state->mutex);
	return false;
}

void
launch_ensure_worker(void)
{
	bool warn;

	if (worker_state_status() == WORKER_RUNNING || launch_worker(my_worker_state))
		return;

	SpinLockAcquire(&my_worker_state->mutex);
	warn = !my_worker_state->warned;
	my_worker_state->warned = true;
	SpinLockRelease(&my_worker_state->mutex);
	if (warn)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("jmsq worker cannot start: no background worker slot is free"),
				errdetail("Messages are still delivered, but listeners are not notified, and only "
						  "jmsq.maintain() moves expired messages and dead letters."),
				errhint("Raise max_worker_processes."));
}

bool
launch_register(void)
{
	bool vacant;

	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	SpinLockAcquire(&my_worker_state->mutex);
	vacant = my_worker_state->status != WORKER_RUNNING;
	if (vacant)
	{
		my_worker_state->is_listed = false;
		my_worker_state->status = WORKER_RUNNING;
		my_worker_state->worker = MyProcNumber;
		my_worker_state->warned = false;
		my_worker_state->pools = PG_UINT32_MAX;
		for (int task = 0; task < TASK_COUNT; task++)
			my_worker_state->times[task] = TIME_PAST;
	}
	SpinLockRelease(&my_worker_state->mutex);
	LWLockRelease(&worker_directory->lock);
	return vacant;
}

void
launch_unregister(void)
{
	SpinLockAcquire(&my_worker_state->mutex);
	my_worker_state->status = WORKER_ABSENT;
	my_worker_state->launch_at = 0;
	SpinLockRelease(&my_worker_state->mutex);
}
