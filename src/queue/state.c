/*
 * state.c
 *	  Whether a message can be received, from its row, the clock and which connections are alive.
 */
#include "postgres.h"

#include <math.h>

#include "base/random.h"
#include "queue/state.h"

/* Like one that is given back in place, it comes back only when the move commits. */
static bool
is_moved_retry(const Delivery *delivery)
{
	return delivery->received_at != 0 && delivery->token == 0;
}

bool
state_is_busy(const MessageRow *message, Blocker *blocker)
{
	const Row *row = message->row;

	if (row_is_inserted_by_other(row))
	{
		*blocker = blocker_transaction(row->inserter, true);
		blocker->yields_to_owner = true;
	}
	else if (TransactionIdIsValid(row->locker))
		*blocker = blocker_transaction(row->locker, !row->deleting);
	else if (TransactionIdIsValid(row->inserter) && is_moved_retry(&message->delivery))
		*blocker = blocker_transaction(row->inserter, true);
	else
		return false;
	return true;
}

bool
state_is_last_attempt(const MessageRow *message, const Destination *queue, int32 count)
{
	if (queue->max_deliveries != MAX_DELIVERIES_UNSET)
		return queue->max_deliveries > 0 && count >= queue->max_deliveries;
	return count >= DEFAULT_MAX_DELIVERIES && !message_is_dead_letter(message);
}

MessageState
state_of(const MessageRow *message, const Destination *queue, TimestampTz now, Blocker *blocker)
{
	const Delivery *delivery = &message->delivery;
	TimestampTz ready_at = Max(message->position.due, delivery->retry_at);

	if (delivery->hold > now && hold_is_lease(delivery->hold))
	{
		*blocker = blocker_until(delivery->hold);
		return STATE_IN_FLIGHT;
	}

	/* A standby cannot know which of the primary's connections are alive. */
	if (delivery->hold < 0 && (liveness_is_alive(-delivery->hold) || RecoveryInProgress()))
	{
		*blocker = blocker_holder(-delivery->hold);
		return STATE_IN_FLIGHT;
	}

	*blocker = blocker_until(TIME_NEVER);
	if (state_is_last_attempt(message, queue, delivery->count))
		return STATE_EXHAUSTED;
	if (message->expires_at <= now)
		return STATE_EXPIRED;
	*blocker = ready_at > now ? blocker_until(ready_at) : BLOCKER_NONE;
	return ready_at > now ? STATE_DELAYED : STATE_READY;
}

/* A receive writes the state as it locks.  One who only moves the row does not. */
static bool
is_with_receiver(const MessageRow *message)
{
	const Row *row = message->row;

	return (TransactionIdIsValid(row->locker) || row->gone) &&
		   (message->delivery.writer == row->xmax || !TransactionIdIsValid(row->xmax));
}

bool
state_is_being_cleared(const MessageRow *message, const Destination *queue, TimestampTz now)
{
	Blocker blocker;
	MessageState state;

	if (!(message->row->deleting || message->row->gone) || is_with_receiver(message))
		return false;
	state = state_of(message, queue, now, &blocker);
	return state == STATE_EXPIRED || state == STATE_EXHAUSTED;
}

MessageState
state_shown(const MessageRow *message, const Destination *queue, TimestampTz now)
{
	Blocker blocker;
	MessageState state;

	if (is_with_receiver(message))
		return STATE_IN_FLIGHT;

	state = state_of(message, queue, now, &blocker);
	return state == STATE_EXHAUSTED ? STATE_DELAYED : state;
}

int64
state_redelivery_delay_ms(const Destination *queue, int32 count)
{
	int64 longest = Max(queue->max_redelivery_delay_ms, queue->redelivery_delay_ms);
	double delay;

	if (queue->redelivery_delay_ms == 0)
		return 0;
	delay =
		(double) queue->redelivery_delay_ms * pow(queue->redelivery_multiplier, Max(count, 1) - 1);
	delay = Min(delay, (double) longest);
	return (int64) (delay * (1 + queue->redelivery_jitter * (2 * random_fraction() - 1)));
}
