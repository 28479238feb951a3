/*
 * history_trim.h
 *	  Deletes the events that are no longer shown.
 */
#ifndef JMSQ_HISTORY_TRIM_H
#define JMSQ_HISTORY_TRIM_H

/* One bounded slice for the worker.  Gives true if there is more to do at once. */
extern bool history_trim(void);

/* The caller has the maintenance lock. */
extern void history_trim_all(void);

#endif
