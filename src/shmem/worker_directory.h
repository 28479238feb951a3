/*
 * worker_directory.h
 *	  The shared record of each database that uses jmsq.  Private to src/shmem.
 */
#ifndef JMSQ_WORKER_DIRECTORY_H
#define JMSQ_WORKER_DIRECTORY_H

#include "storage/spin.h"

#include "shmem/worker_state.h"

typedef struct WorkerState
{
	/* Guarded by the directory's lock. */
	Oid database;
	int members;
	bool is_listed;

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
} WorkerState;

/* There is an entry for every process, so a free one can always be found. */
typedef struct Directory
{
	LWLock lock; /* taken after a pool's */
	int launcher_pid;
	WorkerState states[FLEXIBLE_ARRAY_MEMBER];
} Directory;

extern Directory *worker_directory;

/* That of the database which this process has joined. */
extern WorkerState *my_worker_state;

/* These need the directory's lock: the second, which makes a missing one, exclusively. */
extern WorkerState *worker_directory_find(Oid database);
extern WorkerState *worker_directory_enter(Oid database);

#endif
