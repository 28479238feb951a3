/*
 * barrier.h
 *	  Closes, drops and describes barriers.
 */
#ifndef JMSQ_OPS_BARRIER_H
#define JMSQ_OPS_BARRIER_H

#include "tables/barrier.h"
#include "tables/follow_up.h"

/* The follow-up has its destinations, rank, body and the caller's properties. */
extern bool barrier_close(const char *name, FollowUp *follow_up);
extern bool barrier_drop(const char *name);

/*
 * As of the active snapshot, with its counts, and a destination if it is closed.  NULL if there is
 * none that the current user may see.
 */
extern Barrier *barrier_describe(const char *name);

/* The names of some that are open since before a time, and of some that cannot send. */
extern List *barrier_list_troubled(TimestampTz before);

#endif
