/*
 * launcher.h
 *	  The background process that starts a database's worker when no client would.
 */
#ifndef JMSQ_LAUNCHER_H
#define JMSQ_LAUNCHER_H

/* If the library is being preloaded, has the launcher start with the server. */
extern void launcher_initialize(void);

/* For the worker.  The second starts a launcher if a database may have been made since the last. */
extern void launcher_watch_databases(void);
extern void launcher_call_for_copies(void);

#endif
