/*
 * periodic.h
 *	  What the worker does now and then: it removes what has expired or ended.
 */
#ifndef JMSQ_PERIODIC_H
#define JMSQ_PERIODIC_H

/* Call it outside a transaction.  Gives the monotonic time at which to call it again. */
extern int64 periodic_run(void);

/* Has expiry start at the oldest message again, as it must after the clock has gone back. */
extern void periodic_restart_expiry(void);

#endif
