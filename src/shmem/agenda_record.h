/*
 * agenda_record.h
 *	  The shared record of each database that uses jmsq.  Private to src/shmem.
 */
#ifndef JMSQ_AGENDA_RECORD_H
#define JMSQ_AGENDA_RECORD_H

#include "storage/spin.h"

#include "shmem/agenda.h"

typedef struct Agenda
{
	/* Guarded by the directory's lock. */
	Oid database;
	int members;
	bool is_watched;
	char path[MAXPGPATH / 8]; /* of the database, while it is watched */

	/* Guarded by the mutex, which is the innermost of all locks. */
	slock_t mutex;
	WorkerStatus status;
	int64 launch_at; /* no launch is tried before this, on the monotonic clock */
	bool warned;
	int worker; /* its process number */
	uint32 pools;
	TimestampTz notified_at;
	TimestampTz times[TASK_COUNT];
	JobsStatus jobs;
	bool jobs_changed;
} Agenda;

/* There is an agenda for every process, so a free one can always be found. */
typedef struct Directory
{
	LWLock lock; /* taken after a pool's */
	int launcher_pid;
	Agenda agendas[FLEXIBLE_ARRAY_MEMBER];
} Directory;

extern Directory *agenda_directory;

/* That of the database which this process has joined. */
extern Agenda *my_agenda;

/* These need the directory's lock: the second, which makes a missing one, exclusively. */
extern Agenda *agenda_find(Oid database);
extern Agenda *agenda_enter(Oid database);

#endif
