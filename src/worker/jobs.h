/*
 * jobs.h
 *	  Whether the worker runs its database's schedules and handlers, and when.
 */
#ifndef JMSQ_JOBS_H
#define JMSQ_JOBS_H

/* Call these outside a transaction.  The first gives the monotonic time of its next call. */
extern int64 jobs_run(void);

/* Looks at the tables and settings now, as jobs_run() does now and then.  False if that failed. */
extern bool jobs_refresh(void);

#endif
