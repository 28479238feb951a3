/*
 * agenda.h
 *	  When a database's worker next has something to do, and whether it runs.
 */
#ifndef JMSQ_AGENDA_H
#define JMSQ_AGENDA_H

#include "base/position.h"
#include "shmem/segment.h"

/* Unless a consumer is known to be idle, notifications are at least this far apart. */
#define COALESCE_MS 20

typedef enum Task
{
	TASK_NOTIFY,  /* some queues are flagged for a notification */
	TASK_VISIT,	  /* some queue's time for a visit has come */
	TASK_SWEEP,	  /* visit every queue */
	TASK_ROUTINE, /* remove what has expired, and what has ended with a connection */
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

extern const SegmentArea agenda_area;

/* Every process that uses jmsq joins its database's agenda first. */
extern void agenda_join(void);
extern void agenda_leave(void);
extern int agenda_member_count(void);

/* Asks for a task to be done by this time. */
extern void agenda_plan(Task task, TimestampTz time);
extern void agenda_plan_notification(uint32 pools, bool urgent);
extern void agenda_plan_sweep(Oid database, TimestampTz time);

/*
 * Has the worker read the schedules and handlers again.  A transaction that changes one does not
 * call this itself, but connection_announce_jobs(), which calls it after the commit.
 */
extern void agenda_announce_jobs(void);

extern WorkerStatus agenda_worker_status(void);
extern JobsStatus agenda_jobs_status(void);

/* The rest is for the worker. */
extern void agenda_set_jobs_status(JobsStatus status);
extern TimestampTz agenda_next_time(Task task);

/* These clear what is due.  The worker then owes it. */
extern bool agenda_take(Task task, TimestampTz now);
extern uint32 agenda_take_pools(TimestampTz now);
extern bool agenda_take_jobs_change(void);

#endif
