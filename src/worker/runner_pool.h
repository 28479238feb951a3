/*
 * runner_pool.h
 *	  The processes that the worker has started for handlers: their time limits and their ends.
 */
#ifndef JMSQ_RUNNER_POOL_H
#define JMSQ_RUNNER_POOL_H

#include "postmaster/bgworker.h"

#include "shmem/runner_slot.h"
#include "tables/handler.h"

/* Times are on the monotonic clock. */
typedef struct Runner
{
	QueueKey queue;
	int64 revision;
	RunnerTicket ticket;
	BackgroundWorkerHandle *handle;
	int64 started_at;
	RunnerReport report; /* as of the last supervision */
	int64 signalled_for; /* the deadline of the last call that ran out of time */
	int64 kill_at;		 /* if that call is still running */
	bool should_leave;
} Runner;

/* Oldest first. */
extern List *runner_pool_list(void);

extern bool runner_pool_has_room(void);

/* Gives false if the server has no slot.  There is then no room for a while. */
extern bool runner_pool_start(const Handler *handler);

/* Is told of a runner that has gone.  The error is NULL unless the runner could not record it. */
typedef void (*RunnerExit)(const Runner *runner, const char *error);

/* Enforces deadlines and notices exits.  Gives the time at which to do so again. */
extern int64 runner_pool_supervise(RunnerExit on_exit);

/* Ends all runners, and waits until they have gone.  They get so long to finish a call. */
extern void runner_pool_stop(int64 grace_ms);

#endif
