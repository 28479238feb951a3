/*
 * relocate.c
 *	  Moves a message, by deleting its row and inserting another.
 *
 * The deleted row stays readable, its toasted values too, until this transaction commits.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/name.h"
#include "destination/create.h"
#include "message/properties.h"
#include "ops/relocate.h"
#include "store/locks.h"

static const char *const reasons[] = {
	[DEATH_MAX_DELIVERIES] = "max_deliveries",
	[DEATH_REJECTED] = "rejected",
	[DEATH_EXPIRED] = "expired",
};

static void
lift(Changes *changes, const Destination *queue, MessageRow *row, Reason reason, const char *detail,
	 Message *message)
{
	change_delete(changes, queue, row, reason, detail);
	claim_leave(&changes->claim);
	message_read(row, message);
}

/* It keeps its "destination" header. */
static void
leave_queue(const Destination *queue, Message *message)
{
	if (message->sent_to == NULL)
		message->sent_to = cstring_to_text(queue->name);
	message->position.due = segment_stamp();
}

static void
set_property(Message *message, const char *name, SelectorValue value)
{
	message->properties = properties_with(message->properties, name, value);
}

/* A configured target can have become a topic since.  The default is always a queue. */
static Destination *
find_grave(const Destination *queue, const char *configured)
{
	if (configured != NULL)
	{
		Destination *target = create_if_missing(configured, CREATE_DEAD_LETTER_QUEUE, NULL);

		if (target->kind == KIND_QUEUE)
			return target;
	}
	return create_if_missing(name_dead_letter_queue(queue->name), CREATE_DEAD_LETTER_QUEUE, NULL);
}

void
relocate_bury(Changes *changes, const Destination *queue, MessageRow *row, DeathReason reason,
			  const char *detail)
{
	bool expired = reason == DEATH_EXPIRED;
	const char *configured = expired ? queue->expiry_queue : queue->dead_letter_queue;
	Message message;

	lift(changes, queue, row, expired ? REASON_EXPIRED : REASON_DEAD_LETTERED, detail, &message);
	if (queue->transient || (expired && configured == NULL))
		return;

	set_property(&message, PROPERTY_DETAIL,
				 detail != NULL ? property_cstring(detail)
								: properties_get_stored(message.properties, PROPERTY_DETAIL));
	set_property(&message, PROPERTY_ORIGIN, property_cstring(queue->name));
	set_property(&message, PROPERTY_REASON, property_cstring(reasons[reason]));
	set_property(&message, PROPERTY_DELIVERY_COUNT, property_integer(message.delivery.count));
	message.delivery = (Delivery){0};
	message.dead_letter = true;
	message.expires_at = TIME_NEVER;
	leave_queue(queue, &message);
	enqueue_add(&changes->enqueuer, find_grave(queue, configured), &message);
}

void
relocate_requeue(Changes *changes, const Destination *queue, MessageRow *row, Reason reason,
				 int32 count, TimestampTz due, const char *detail)
{
	Message message;

	/* A removal of the queue waits for this row, and lets go of the queue while it does. */
	lift(changes, queue, row, reason, detail, &message);
	lock_destination_use(queue->id.key);

	if (detail != NULL)
		set_property(&message, PROPERTY_DETAIL, property_cstring(detail));
	message.delivery.count = count;
	message.position.due = due;
	enqueue_add(&changes->enqueuer, queue, &message);
}

static bool
is_occupied(Store *store, const Destination *queue, const Position *position)
{
	MessageCursor cursor;
	bool occupied;

	message_cursor_open(&cursor, store, 0, NULL);
	message_cursor_seek(&cursor, queue->id.key, position, position);
	occupied = message_cursor_next(&cursor) != NULL;
	message_cursor_close(&cursor);
	return occupied;
}

void
relocate_transfer(Changes *changes, const Destination *queue, MessageRow *row,
				  const Destination *target, bool fresh)
{
	TimestampTz ready_at = Max(row->position.due, row->delivery.retry_at);
	Message message;

	lift(changes, queue, row, REASON_MOVED, target->name, &message);
	leave_queue(queue, &message);
	message.dead_letter = false;
	if (fresh)
	{
		message.delivery = (Delivery){0};
		message.properties = properties_without_own(message.properties);
	}
	else if (ready_at > message.position.due)
	{
		/* A delay is kept.  Two subscriptions' copies of one message can then meet in one place. */
		Store *store = twins_get(&changes->tables, enqueue_is_unlogged(target, &message));

		message.position.due = ready_at;
		while (is_occupied(store, target, &message.position))
			message.position.due++;
	}
	enqueue_check_room(&changes->enqueuer, target, 1);
	enqueue_add(&changes->enqueuer, target, &message);
}
