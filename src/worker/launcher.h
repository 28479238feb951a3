/*
 * launcher.h
 *	  The background process that starts a database's worker when no client would.
 */
#ifndef JMSQ_LAUNCHER_H
#define JMSQ_LAUNCHER_H

/* If the library is being preloaded, has the launcher start with the server. */
extern void launcher_initialize(void);

#endif
