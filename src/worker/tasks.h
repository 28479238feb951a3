/*
 * tasks.h
 *	  The worker's work: notifications, visits to queues, and routine clearing out.
 */
#ifndef JMSQ_TASKS_H
#define JMSQ_TASKS_H

#include "datatype/timestamp.h"

/* Does a slice of each task that is due.  Call it outside a transaction. */
extern void tasks_run(TimestampTz now);
extern TimestampTz tasks_next_time(void);

/* Did the database have the extension when the last task ran? */
extern bool tasks_found_extension(void);

#endif
