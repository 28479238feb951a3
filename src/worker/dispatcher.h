/*
 * dispatcher.h
 *	  The worker's part in handlers: it starts their processes and shares them out.
 */
#ifndef JMSQ_DISPATCHER_H
#define JMSQ_DISPATCHER_H

#include "base/position.h"

/* Reads the handlers anew, in a transaction, and gives whether any are to run. */
extern bool dispatcher_load(void);

/* Forgets all handlers.  Their processes leave after the message in hand. */
extern void dispatcher_unload(void);

/* A queue may have a message. */
extern void dispatcher_notice(QueueKey queue);

/* Call it outside a transaction.  Gives the monotonic time at which to call it again. */
extern int64 dispatcher_run(void);

/* Does a handler have work, while no process at all can be started? */
extern bool dispatcher_is_stuck(void);

#endif
