/*
 * outdated.h
 *	  Finds and ends the processes that have another build of the library than this one.
 */
#ifndef JMSQ_OUTDATED_H
#define JMSQ_OUTDATED_H

#include "nodes/pg_list.h"

extern bool outdated_is(int pid);

/* The process ids of those in this database, and of such a launcher. */
extern List *outdated_list(void);

/* Cannot fail. */
extern void outdated_end(const List *pids);

/* Tells this database's worker to exit, whichever build it has. */
extern void outdated_end_worker(void);

#endif
