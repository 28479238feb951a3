/*
 * connection.h
 *	  A connection's use of jmsq, from its first call to its exit or DISCARD ALL.
 */
#ifndef JMSQ_CONNECTION_H
#define JMSQ_CONNECTION_H

#include "shmem/liveness.h"

extern void connection_initialize(void);

/* Makes shared memory ready for use. */
extern void connection_attach(void);

/* Every SQL function starts with one of these.  They check the version, and start the worker. */
extern void connection_begin_read(void);
extern void connection_begin_write(const char *function);

/* The second also calls this, if it is set.  See destination/yield.c. */
extern void (*connection_write_hook)(void);

/* This connection's token, which is made when it is first needed. */
extern ConnectionToken connection_token(void);

/* Frees what the connection holds, and ends its temporary destinations and subscriptions. */
extern void connection_end_token(void);

/* Wakes the worker when this transaction commits.  Call it on changing a schedule or a handler. */
extern void connection_announce_jobs(void);

/* Sleeps until the latch is set or the time is up.  Does not return if the client has gone. */
extern void connection_sleep_ms(long ms, uint32 wait_event);
extern void connection_check_client(void);

/* For background processes.  Reads the configuration file if asked to, and says whether it did. */
extern bool connection_reload_settings(void);

#endif
