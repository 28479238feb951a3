/*
 * update_locks.h
 *	  Gets the locks that an update of the extension needs, on a busy server.
 */
#ifndef JMSQ_UPDATE_LOCKS_H
#define JMSQ_UPDATE_LOCKS_H

#include "nodes/pg_list.h"

/* Takes a list of OIDs, the busiest relation first.  lock_timeout bounds the whole call. */
extern void update_locks_acquire(const List *relations);

#endif
