/*
 * launcher_list.h
 *	  The databases for which the launcher is to start a worker.
 */
#ifndef JMSQ_LAUNCHER_LIST_H
#define JMSQ_LAUNCHER_LIST_H

#include "nodes/pg_list.h"

/* For a worker that has unregistered.  Has the launcher start another once there is need. */
extern void launcher_list_request(void);

/* The rest is for the launcher.  This gives the listed OIDs, or NIL if it is no longer needed. */
extern List *launcher_list_read(bool is_permanent);
extern void launcher_list_leave(void);

/* Lists a database that may have jobs. */
extern void launcher_list_add(Oid database);
extern void launcher_list_remove(Oid database);

/* Starts the worker if the database has clients or jobs. */
extern void launcher_list_start_worker(Oid database);

#endif
