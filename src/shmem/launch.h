/*
 * launch.h
 *	  Sees to it that a database has one worker.
 */
#ifndef JMSQ_LAUNCH_H
#define JMSQ_LAUNCH_H

#include "postmaster/bgworker.h"

struct WorkerState;

/* A process with the title "jmsq <kind>", which runs jmsq_<kind>_main and is not restarted. */
extern BackgroundWorker launch_describe(const char *kind, bool connects);

/* May background processes run on this server, as it was started? */
extern bool launch_is_allowed(void);

/* Starts the worker if there is none.  Warns, once, if there is no slot for it. */
extern void launch_ensure_worker(void);

/* The same for any database, with no warning.  Gives false if it found no slot. */
extern bool launch_worker(struct WorkerState *state);

/* For the worker.  The first fails if another has the job. */
extern bool launch_register(void);
extern void launch_unregister(void);

#endif
