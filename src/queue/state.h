/*
 * state.h
 *	  Whether a message can be received, from its row, the clock and which connections are alive.
 */
#ifndef JMSQ_STATE_H
#define JMSQ_STATE_H

#include "shmem/blocker.h"
#include "tables/destination.h"
#include "tables/message.h"

typedef enum MessageState
{
	STATE_READY,
	STATE_DELAYED,
	STATE_IN_FLIGHT,
	STATE_EXPIRED,	 /* it waits to be dropped, or moved to the expiry queue */
	STATE_EXHAUSTED, /* it waits to be moved to the dead-letter queue */
} MessageState;

/* Must the row wait for a transaction that has inserted or locked it?  If so, sets the blocker. */
extern bool state_is_busy(const MessageRow *message, Blocker *blocker);

/* Takes no account of locks.  Sets the blocker, which is permanent for the last two states. */
extern MessageState state_of(const MessageRow *message, const Destination *queue, TimestampTz now,
							 Blocker *blocker);

/* Is it being deleted when it would not go out again in any case, and has no holder? */
extern bool state_is_being_cleared(const MessageRow *message, const Destination *queue,
								   TimestampTz now);

/* As users are told: one of the first three states, or STATE_EXPIRED for one that is not shown. */
extern MessageState state_shown(const MessageRow *message, const Destination *queue,
								TimestampTz now);

/* Would a message be exhausted after so many deliveries? */
extern bool state_is_last_attempt(const MessageRow *message, const Destination *queue, int32 count);

/* The delay that follows the count'th delivery.  With jitter, each call draws anew. */
extern int64 state_redelivery_delay_ms(const Destination *queue, int32 count);

#endif
