/*
 * launcher_list.c
 *	  The databases for which the launcher is to start a worker.
 *
 * Who the launcher is, and its list, change together under the directory's lock.
 *
 * - A worker lists its database as the launcher leaves.  Either the launcher's last round sees the
 *   request and it stays, or it has cleared its pid and the worker starts another.
 * - Two workers each start a launcher.  The second to make a round finds the first's pid, and
 *   exits.
 * - A launcher that is permanent writes its own pid over the other's.  The other exits at its next
 *   round, and the list stays.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/procarray.h"

#include "shmem/launch.h"
#include "shmem/launcher_list.h"
#include "shmem/worker_directory.h"

void
launcher_list_request(void)
{
	BackgroundWorker launcher = launch_describe("sentry", false);
	bool needs_launcher;

	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	my_worker_state->is_listed = true;
	needs_launcher = worker_directory->launcher_pid == 0;
	LWLockRelease(&worker_directory->lock);
	if (needs_launcher)
		RegisterDynamicBackgroundWorker(&launcher, NULL);
}

List *
launcher_list_read(bool is_permanent)
{
	List *databases = NIL;
	bool is_in_the_way = false;

	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	if (is_permanent || worker_directory->launcher_pid == 0 ||
		worker_directory->launcher_pid == MyProcPid)
	{
		for (int i = 0; i < MaxBackends; i++)
		{
			volatile WorkerState *state = &worker_directory->states[i];

			state->is_listed = state->is_listed && state->status != WORKER_RUNNING;
			if (state->is_listed)
				databases = lappend_oid(databases, state->database);
			is_in_the_way |= state->members > 0 && state->status == WORKER_NO_SLOT;
		}
		if (is_in_the_way && !is_permanent)
			databases = NIL;
		worker_directory->launcher_pid = is_permanent || databases != NIL ? MyProcPid : 0;
	}
	LWLockRelease(&worker_directory->lock);
	return databases;
}

void
launcher_list_leave(void)
{
	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	if (worker_directory->launcher_pid == MyProcPid)
		worker_directory->launcher_pid = 0;
	LWLockRelease(&worker_directory->lock);
}

void
launcher_list_add(Oid database)
{
	WorkerState *state;

	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	state = worker_directory_enter(database);
	state->is_listed = true;
	SpinLockAcquire(&state->mutex);
	if (state->status != WORKER_RUNNING)
		state->jobs = JOBS_RUNNING;
	SpinLockRelease(&state->mutex);
	LWLockRelease(&worker_directory->lock);
}

void
launcher_list_remove(Oid database)
{
	WorkerState *state;

	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	state = worker_directory_find(database);
	if (state != NULL)
		state->is_listed = false;
	LWLockRelease(&worker_directory->lock);
}

void
launcher_list_start_worker(Oid database)
{
	bool has_clients = CountDBConnections(database) > 0;
	WorkerState *state;

	LWLockAcquire(&worker_directory->lock, LW_SHARED);
	state = worker_directory_find(database);
	if (state != NULL && state->is_listed &&
		(has_clients || ((volatile WorkerState *) state)->jobs != JOBS_NONE))
		launch_worker(state);
	LWLockRelease(&worker_directory->lock);
}
