/*
 * tasks.h
 *	  The work that others plan for the worker: notifications, and the maintenance of queues.
 */
#ifndef JMSQ_TASKS_H
#define JMSQ_TASKS_H

/* Does a slice of each task that is due.  Call it outside a transaction. */
extern void tasks_run(void);

/* When to call that again, on the monotonic clock. */
extern int64 tasks_next_time(void);

#endif
