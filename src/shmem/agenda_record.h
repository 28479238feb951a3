/*
 * agenda_record.h
 *	  The shared record of each database that uses jmsq.  Private to src/shmem.
 */
#ifndef JMSQ_AGENDA_RECORD_H
#define JMSQ_AGENDA_RECORD_H

#include "storage/spin.h"

#include "shmem/agenda.h"

/* In the first segment, so release 1.0 reads and writes it too. */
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
	TimestampTz launch_at; /* no launch is tried before this */
	bool warned;
	int worker; /* its process number */
	uint32 pools;
	TimestampTz notified_at;
	TimestampTz times[TASK_COUNT];
} Agenda;

/* There is an agenda for every process, so a free one can always be found. */
typedef struct Directory
{
	LWLock lock; /* taken after a pool's */
	int launcher_pid;
	Agenda agendas[FLEXIBLE_ARRAY_MEMBER];
} Directory;

/*
 * What later releases add to an agenda, in the second segment.  It is guarded by that agenda's
 * mutex. Release 1.0 can give the agenda to another database and leave this as it was, which at
 * worst starts a worker that finds nothing to do.
 */
typedef struct Supplement
{
	int worker_pid;	 /* of the last worker with this library to take office */
	int64 launch_at; /* the agenda's, on the monotonic clock */
	JobsStatus jobs;
	bool jobs_changed;
} Supplement;

typedef struct Supplements
{
	int launcher_pid; /* of the last launcher with this library; under the directory's lock */
	Supplement of_agenda[FLEXIBLE_ARRAY_MEMBER];
} Supplements;

extern Directory *agenda_directory;
extern Supplements *agenda_supplements;

/* That of the database which this process has joined. */
extern Agenda *my_agenda;

static inline Supplement *
agenda_supplement(const Agenda *agenda)
{
	return &agenda_supplements->of_agenda[agenda - agenda_directory->agendas];
}

/* These need the directory's lock: the second, which makes a missing one, exclusively. */
extern Agenda *agenda_find(Oid database);
extern Agenda *agenda_enter(Oid database);

#endif
