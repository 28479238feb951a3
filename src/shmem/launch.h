/*
 * launch.h
 *	  Sees to it that a database has one worker.
 */
#ifndef JMSQ_LAUNCH_H
#define JMSQ_LAUNCH_H

#include "postmaster/bgworker.h"

struct Agenda;

/* A process with the title "jmsq <kind>", which runs jmsq_<kind>_main and is not restarted. */
extern BackgroundWorker launch_describe(const char *kind, bool connects);

/* Starts the worker if there is none.  Warns, once, if there is no slot for it. */
extern void launch_ensure_worker(void);

/* The same for any database, with no warning.  Gives false if it found no slot. */
extern bool launch_worker(struct Agenda *agenda);

/* Ends the worker if it has an older library.  Gives false if none is in office to be checked. */
extern bool launch_replace_old_worker(void);

/* For the worker.  The first fails if another has the job. */
extern bool launch_take_office(void);
extern void launch_leave_office(void);

#endif
