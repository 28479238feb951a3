/*
 * autostart.h
 *	  Keeps up the arrangement by which a new connection starts the worker.
 */
#ifndef JMSQ_AUTOSTART_H
#define JMSQ_AUTOSTART_H

/* For the install and update scripts. */
extern void autostart_arrange_at_commit(void);

/* A step of the worker.  It does nothing unless a setting has changed since the last. */
extern void autostart_mend(void);

#endif
