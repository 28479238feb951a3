/*
 * watch.h
 *	  The databases for which the launcher is to start a worker.
 */
#ifndef JMSQ_WATCH_H
#define JMSQ_WATCH_H

#include "nodes/pg_list.h"

/* For a worker that has left office.  Has the launcher start another once there is need. */
extern void watch_request(void);

/* The rest is for the launcher.  This gives the watched OIDs, or NIL if it is no longer needed. */
extern List *watch_list(bool is_permanent);
extern void watch_leave(void);

/* Watches a database that may have jobs. */
extern void watch_add(Oid database);
extern void watch_remove(Oid database);

/* Starts the worker if the database has clients or jobs. */
extern void watch_start_worker(Oid database);

#endif
