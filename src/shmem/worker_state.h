/*
 * worker_state.h
 *	  When a database's worker next has something to do, and whether it runs.
 */
#ifndef JMSQ_WORKER_STATE_H
#define JMSQ_WORKER_STATE_H

#include "base/position.h"
#include "shmem/segment.h"

/* Unless a consumer is known to be idle, notifications are at least this far apart. */
#define COALESCE_MS 20

typedef enum Task
{
	TASK_NOTIFY,   /* some queues are flagged for a notification */
	TASK_MAINTAIN, /* some queue's time for maintenance has come */
	TASK_SWEEP,	   /* maintain every queue */
	TASK_PERIODIC, /* remove what has expired, and what has ended with a connection */
	TASK_BARRIERS, /* tallies have committed; its time is the first one's stamp */
	TASK_COUNT
} Task;

typedef enum WorkerStatus
{
	WORKER_ABSENT,
	WORKER_STARTING,
	WORKER_RUNNING,
	WORKER_NO_SLOT
} WorkerStatus;

/* What the last worker found of its database's jobs, which are its schedules and handlers. */
typedef enum JobsStatus
{
	JOBS_NONE,
	JOBS_SWITCHED_OFF, /* by jmsq.run_jobs */
	JOBS_RESTORING,	   /* the session that loaded them is still there */
	JOBS_RUNNING,
	JOBS_NO_SLOT /* they run, but no process for a handler can start */
} JobsStatus;

extern void worker_directory_attach(SegmentLayout *layout);

/* Every process that uses jmsq joins its database's worker state first. */
extern void worker_state_join(void);
extern void worker_state_leave(void);
extern int worker_state_member_count(void);

/* Asks for a task to be done by this time. */
extern void worker_state_plan(Task task, TimestampTz time);
extern void worker_state_plan_notification(uint32 pools, bool urgent);
extern void worker_state_plan_sweep(Oid database, TimestampTz time);

/*
 * Has the worker read the schedules and handlers again.  A transaction that changes one does not
 * call this itself, but connection_announce_jobs(), which calls it after the commit.
 */
extern void worker_state_announce_jobs(void);

extern WorkerStatus worker_state_status(void);
extern JobsStatus worker_state_jobs_status(void);

/* The rest is for the worker. */
extern void worker_state_set_jobs_status(JobsStatus status);
extern TimestampTz worker_state_next_time(Task task);

/* These clear what is due.  The worker then owes it. */
extern bool worker_state_take(Task task, TimestampTz now);
extern uint32 worker_state_take_pools(TimestampTz now);
extern bool worker_state_take_jobs_change(void);

#endif
