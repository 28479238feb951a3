/*
 * agenda_record.c
 *	  The shared record of each database that uses jmsq, and the processes that have joined it.
 *
 * A record with no members can be given to another database at any time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/agenda_record.h"

Directory *agenda_directory;
Agenda *my_agenda = NULL;

static Size
directory_size(int tracked_queues)
{
	return offsetof(Directory, agendas) + MaxBackends * sizeof(Agenda);
}

static void
directory_attach(void *memory, int tracked_queues, bool initialize)
{
	agenda_directory = memory;
	if (initialize)
		segment_initialize_lock(&agenda_directory->lock);
}

const SegmentArea agenda_area = {directory_size, directory_attach};

Agenda *
agenda_find(Oid database)
{
	for (int i = 0; i < MaxBackends; i++)
		if (agenda_directory->agendas[i].database == database)
			return &agenda_directory->agendas[i];
	return NULL;
}

Agenda *
agenda_enter(Oid database)
{
	Agenda *agenda = agenda_find(database);

	if (agenda != NULL)
		return agenda;
	agenda = agenda_find(InvalidOid);
	if (agenda == NULL)
		for (agenda = agenda_directory->agendas; agenda->members > 0; agenda++)
			;
	*agenda = (Agenda){.database = database, .status = WORKER_ABSENT};
	SpinLockInit(&agenda->mutex);
	return agenda;
}

void
agenda_join(void)
{
	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	my_agenda = agenda_enter(MyDatabaseId);

	/* A launch for an earlier database with this OID may have come to nothing. */
	if (my_agenda->members++ == 0)
	{
		SpinLockAcquire(&my_agenda->mutex);
		my_agenda->launch_at = 0;
		SpinLockRelease(&my_agenda->mutex);
	}
	LWLockRelease(&agenda_directory->lock);
}

void
agenda_leave(void)
{
	LWLockAcquire(&agenda_directory->lock, LW_EXCLUSIVE);
	my_agenda->members--;
	my_agenda = NULL;
	LWLockRelease(&agenda_directory->lock);
}

int
agenda_member_count(void)
{
	return ((volatile Agenda *) my_agenda)->members;
}
