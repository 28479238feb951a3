/*
 * arrival.c
 *	  The one way by which a message gets into a queue.
 *
 * A caller says where messages come from and where they go.  All the rest follows here: routing and
 * selectors, expiry, barriers, last values, max_length, the sharing of bodies, history and totals.
 * queue/change.c is the counterpart for a message that changes or leaves.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/duration.h"
#include "base/settings.h"
#include "destination/removal.h"
#include "destination/since.h"
#include "destination/subscription.h"
#include "engine/arrival.h"
#include "engine/join.h"
#include "message/filter.h"
#include "message/tags.h"
#include "queue/last_value.h"
#include "queue/room.h"
#include "queue/shared_bodies.h"
#include "store/sequence.h"

/* Which of the messages one queue gets. */
typedef struct Share
{
	const Destination *queue;
	int count;
	bool gets[MAX_ARRIVING];
} Share;

static bool
is_new(Origin origin)
{
	return origin <= ORIGIN_REPLAY;
}

static bool
has_had_row(Origin origin)
{
	return origin >= ORIGIN_MOVE;
}

Arrival
arrival_begin(Origin origin, const Destination *target)
{
	return (Arrival){origin, target,
					 target->kind == KIND_TOPIC ? since_route(target)
												: list_make1(unconstify(Destination *, target)),
					 TTL_DEFAULT};
}

void
arrival_draw_ids(Message *messages, int count)
{
	int64 first_id = sequence_take_ids(count);

	for (int i = 0; i < count; i++)
		messages[i].position.id = first_id + i;
}

/* JMS counts a sender's own time to live from the send.  A default must not cut a delay short. */
TimestampTz
arrival_expiry(const Arrival *arrival, const Destination *queue, const Message *message)
{
	int64 ttl_ms = arrival->ttl_ms;

	if (!is_new(arrival->origin))
		return message->expires_at;
	if (ttl_ms != TTL_DEFAULT)
		return ttl_ms == 0 ? TIME_NEVER : duration_add(message->sent_at, ttl_ms);

	ttl_ms = arrival->origin == ORIGIN_SEND ? settings.default_ttl_ms : 0;
	if (ttl_ms == 0)
		ttl_ms = (arrival->target->default_ttl_ms != 0 ? arrival->target : queue)->default_ttl_ms;
	return ttl_ms == 0 ? TIME_NEVER : duration_add(message->position.due, ttl_ms);
}

static void
choose_share(Share *share, const Destination *queue, const Message *messages, int count)
{
	const Filter *filter = filter_compile(queue->selector);

	CHECK_FOR_INTERRUPTS();
	share->queue = queue;
	share->count = 0;
	for (int i = 0; i < count; i++)
	{
		share->gets[i] = subscription_selects(queue, filter, &messages[i]);
		share->count += share->gets[i];
	}
}

static void
publish(Changes *changes, const Arrival *arrival, Message *messages, int count, const Share *shares)
{
	const Destination *topic = arrival->target;
	int64 *counters = effects_of(topic->id)->change.counters;

	for (int i = 0; i < count; i++)
	{
		bool is_routed = false;
		int logged_copies = 0;

		for (const Share *share = shares; share < shares + list_length(arrival->queues); share++)
			if (share->gets[i])
			{
				is_routed = true;
				logged_copies += !enqueue_is_unlogged(share->queue, &messages[i]);
			}
		bodies_share(&changes->tables, &messages[i], logged_copies);
		messages[i].expires_at = arrival_expiry(arrival, topic, &messages[i]);
		event_log_add(&changes->enqueuer.events, topic, &messages[i],
					  is_routed ? EVENT_PUBLISHED : EVENT_UNROUTED, NULL);
		counters[COUNTER_SENT]++;
		counters[COUNTER_UNROUTED] += !is_routed;
	}
}

static int64
book(Changes *changes, const Destination *queue, int count)
{
	return queue->max_length == 0 ? 0 : room_book(&changes->enqueuer, queue, count);
}

static void
confirm(Changes *changes, const Destination *queue, int64 booked)
{
	if (booked > 0)
		room_confirm(&changes->enqueuer, queue, booked);
}

/* A send has the highest id by now, so only what comes from the past can be superseded. */
static bool
store_last_value(Changes *changes, Origin origin, const Destination *queue, Message *message)
{
	int64 booked;

	if ((origin > ORIGIN_FOLLOW_UP && last_value_is_superseded(&changes->tables, message)) ||
		(origin == ORIGIN_IMPORT && last_value_is_outdated(&changes->tables, message, true)))
		return false;
	last_value_replace_earlier(changes, queue, message);
	booked = book(changes, queue, 1);
	enqueue_add(&changes->enqueuer, queue, message);
	confirm(changes, queue, booked);
	change_flush(changes);
	return true;
}

static int
store_share(Changes *changes, const Arrival *arrival, const Share *share, Message *messages,
			int count)
{
	const Destination *queue = share->queue;
	Message tags = messages[0];
	int64 booked = 0;
	int stored = 0;

	tags_set_tenant(queue, &tags);
	tags_set_last_value(queue, &tags);
	tags.expires_at = arrival_expiry(arrival, queue, &tags);
	if (tags.last_value_key == 0)
		booked = book(changes, queue, share->count);

	for (Message *message = messages; message < messages + count; message++)
	{
		if (!share->gets[message - messages])
			continue;
		message->tenant = tags.tenant;
		message->tenant_key = tags.tenant_key;
		message->last_value_key = tags.last_value_key;
		message->expires_at = tags.expires_at;
		if (message->last_value_key == 0)
			enqueue_add(&changes->enqueuer, queue, message);
		else if (!store_last_value(changes, arrival->origin, queue, message))
			continue;
		stored++;
	}
	confirm(changes, queue, booked);
	effects_of(queue->id)->change.counters[COUNTER_SENT] += stored;
	return stored;
}

/* Large properties are unpacked for each subscription, so each gets its memory back. */
static void
fan_out(Changes *changes, const Arrival *arrival, const Share *shares, Message *messages, int count)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq copies", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (const Share *share = shares; share < shares + list_length(arrival->queues); share++)
		if (share->count > 0)
		{
			store_share(changes, arrival, share, messages, count);
			MemoryContextReset(scratch);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static int
add_copies(Changes *changes, const Arrival *arrival, Message *messages, int count)
{
	Share *shares = palloc(list_length(arrival->queues) * sizeof(Share));
	List *keep_last = NIL;
	LastValueLock lock = {0};
	int taken = count;
	ListCell *cell;

	foreach (cell, arrival->queues)
	{
		Destination *queue = lfirst(cell);
		Share *share = &shares[foreach_current_index(cell)];

		choose_share(share, queue, messages, count);
		if (share->count > 0 && queue->last_value_property != NULL)
			keep_last = lappend(keep_last, queue);
	}
	if (keep_last != NIL)
		lock = last_value_lock(changes, keep_last, &messages[0]);
	if (lock.is_overtaken && is_new(arrival->origin))
		arrival_draw_ids(messages, count);

	if (arrival->target->kind == KIND_TOPIC)
	{
		publish(changes, arrival, messages, count, shares);
		fan_out(changes, arrival, shares, messages, count);
	}
	else
		taken = shares->count == 0 ? 0 : store_share(changes, arrival, shares, messages, count);
	last_value_unlock(lock);
	pfree(shares);
	return taken;
}

/* For a message that has had a row.  Gives false if it is superseded. */
static bool
admit_last_value(Changes *changes, Origin origin, const Destination *queue, Message *message)
{
	if (origin != ORIGIN_REWRITE)
		last_value_enter(queue, message);
	if (!last_value_is_at_home(queue, message))
		return true;
	if (last_value_is_superseded(&changes->tables, message))
		return false;
	if (origin == ORIGIN_REWRITE)
		return true;
	if (last_value_is_outdated(&changes->tables, message, false))
		return false;
	last_value_replace_earlier(changes, queue, message);
	change_flush(changes);
	return true;
}

static int
add_again(Changes *changes, const Arrival *arrival, Message *message)
{
	const Destination *queue = arrival->target;
	int64 booked = 0;

	if (arrival->origin != ORIGIN_REWRITE)
		tags_set_tenant(queue, message);
	if (queue->last_value_property != NULL &&
		!admit_last_value(changes, arrival->origin, queue, message))
	{
		change_discard(changes, queue, message);
		return 0;
	}
	if (arrival->origin == ORIGIN_MOVE)
		booked = book(changes, queue, 1);
	enqueue_again(&changes->enqueuer, queue, message);
	confirm(changes, queue, booked);
	return 1;
}

int
arrival_add(Changes *changes, const Arrival *arrival, Message *messages, int count)
{
	Assert(count > 0 && count <= (has_had_row(arrival->origin) ? 1 : MAX_ARRIVING));
	if (arrival->origin == ORIGIN_SEND)
		join_if_asked(&changes->enqueuer.members, messages, count);
	return has_had_row(arrival->origin) ? add_again(changes, arrival, messages)
										: add_copies(changes, arrival, messages, count);
}

void
arrival_end(const Arrival *arrival)
{
	ListCell *cell;

	foreach (cell, arrival->queues)
		if (((const Destination *) lfirst(cell))->transient)
			removal_take_back_if_ended(lfirst(cell));
	if (arrival->target->kind == KIND_TOPIC && arrival->target->retention_ms != 0)
		since_end_change(arrival->target);
}

bool
arrival_add_stored(Changes *changes, Origin origin, const Destination *queue, Message *message)
{
	return arrival_add(changes, &(Arrival){origin, queue}, message, 1) > 0;
}
