/*
 * scheduler.h
 *	  The worker's sending of what schedules have due.
 */
#ifndef JMSQ_SCHEDULER_H
#define JMSQ_SCHEDULER_H

#include "base/position.h"

/*
 * Both are called in a transaction of the worker, with a snapshot, and only on the 1.1 schema.
 * Whenever the table may have changed, the first must be called, and then the second.
 */
extern bool scheduler_has_schedules(void);

/* Sends a slice of what is due.  Gives the time at which to call it again, or TIME_NEVER. */
extern TimestampTz scheduler_run(void);

#endif
