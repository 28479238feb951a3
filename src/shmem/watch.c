/*
 * watch.c
 *	  The databases for which the launcher is to start a worker.
 *
 * Who the launcher is, and what it watches, change together under the directory's lock.
 *
 * - A worker asks for a watch as the launcher leaves.  Either the launcher's last round sees the
 *   request and it stays, or it has cleared its pid and the worker starts another.
 * - Two workers each start a launcher.  The second to make a round finds the first's pid, and
 *   exits.
 * - A launcher that is permanent writes its own pid over the other's.  The other exits at its next
 *   round, and the watches stay.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/procarray.h"

#include "shmem/agenda_record.h"
#include "shmem/launch.h"
#include "shmem/watch.h"

static void
start_launcher(void)
{
	BackgroundWorker process = launch_describe("sentry", false);

	RegisterDynamicBackgroundWorker(&process, NULL);
}

void
watch_request(void)
{
	bool needs_launcher;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	my_agenda->is_watched = true;
	strlcpy(my_agenda->path, DatabasePath, sizeof(my_agenda->path));
	needs_launcher = agenda_directory->launcher_pid == 0;
	LWLockRelease(&agenda_directory->lock);
	if (needs_launcher)
		start_launcher();
}

List *
watch_list(bool is_permanent)
{
	List *databases = NIL;
	bool is_in_the_way = false;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	if (is_permanent || agenda_directory->launcher_pid == 0 ||
		agenda_directory->launcher_pid == MyProcPid)
	{
		for (int i = 0; i < MaxBackends; i++)
		{
			volatile Agenda *agenda = &agenda_directory->agendas[i];

			agenda->is_watched = agenda->is_watched && agenda->status != WORKER_RUNNING;
			if (agenda->is_watched)
				databases = lappend_oid(databases, agenda->database);
			is_in_the_way |= agenda->members > 0 && agenda->status == WORKER_NO_SLOT;
		}
		if (is_in_the_way && !is_permanent)
			databases = NIL;
		agenda_directory->launcher_pid = is_permanent || databases != NIL ? MyProcPid : 0;
	}
	LWLockRelease(&agenda_directory->lock);
	return databases;
}

void
watch_leave(void)
{
	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	if (agenda_directory->launcher_pid == MyProcPid)
		agenda_directory->launcher_pid = 0;
	LWLockRelease(&agenda_directory->lock);
}

void
watch_add(Oid database)
{
	Agenda *agenda;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	agenda = agenda_enter(database);
	agenda->is_watched = true;
	SpinLockAcquire(&agenda->mutex);
	if (agenda->status != WORKER_RUNNING)
		agenda->jobs = JOBS_RUNNING;
	SpinLockRelease(&agenda->mutex);
	LWLockRelease(&agenda_directory->lock);
}

void
watch_remove(Oid database)
{
	Agenda *agenda;

	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	agenda = agenda_find(database);
	if (agenda != NULL)
		agenda->is_watched = false;
	LWLockRelease(&agenda_directory->lock);
}

void
watch_start_worker(Oid database)
{
	bool has_clients = CountDBConnections(database) > 0;
	Agenda *agenda;

	LWLockAcquire(&agenda_directory->lock, LW_SHARED);
	agenda = agenda_find(database);
	if (agenda != NULL && agenda->is_watched &&
		(has_clients || ((volatile Agenda *) agenda)->jobs != JOBS_NONE))
		launch_worker(agenda);
	LWLockRelease(&agenda_directory->lock);
}
