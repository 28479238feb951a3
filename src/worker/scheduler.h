/*
 * scheduler.h
 *	  The worker's sending of what schedules have due.
 */
#ifndef JMSQ_SCHEDULER_H
#define JMSQ_SCHEDULER_H

#include "base/position.h"

/* Both are called in a transaction of the worker, with a snapshot. */

/*
 * Has the next run read the table from its start, and gives whether any schedule is to run.
 * Whenever the table may have changed, call this and then scheduler_run().
 */
extern bool scheduler_load(void);

/* Sends a slice of what is due.  Gives the time at which to call it again, or TIME_NEVER. */
extern TimestampTz scheduler_run(void);

#endif
