/*
 * relocate.c
 *	  Moves a message, by deleting its row and inserting another.
 *
 * The deleted row stays readable, its toasted values too, until this transaction commits.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "utils/builtins.h"

#include "base/duration.h"
#include "base/name.h"
#include "base/xid.h"
#include "destination/create.h"
#include "engine/arrival.h"
#include "engine/relocate.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "queue/last_value.h"

static const char *const reasons[] = {
	[DEATH_MAX_DELIVERIES] = "max_deliveries",
	[DEATH_REJECTED] = "rejected",
	[DEATH_EXPIRED] = "expired",
	[DEATH_BARRIER_FAILED] = "barrier_failed",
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
	last_value_leave_home(queue, message);
}

static void
set_property(Message *message, const char *name, SelectorValue value)
{
	message->properties = properties_with(message->properties, name, value);
}

/* A configured target can have become a topic since.  The default is always a queue. */
static Destination *
find_dead_letter_queue(const Destination *queue, const char *configured)
{
	if (configured != NULL)
	{
		Destination *target = create_if_missing(configured, CREATE_DEAD_LETTER_QUEUE, NULL);

		if (target->kind == KIND_QUEUE)
			return target;
	}
	return create_if_missing(name_dead_letter_queue(queue->name), CREATE_DEAD_LETTER_QUEUE, NULL);
}

const char *
relocate_last_failure(const MessageRow *row)
{
	const Delivery *delivery = &row->delivery;
	TransactionId locker = row->row->xmax;
	Message message;
	SelectorValue reason;

	if (delivery->hold != HOLD_NONE)
		return hold_is_lease(delivery->hold) ? "the lease ended" : "the connection ended";
	if (delivery->token != 0 && TransactionIdIsNormal(locker) && xid_fate(locker) == XID_COMMITTED)
		return "it was given back with no reason";
	if (delivery->token != 0)
		return delivery->holder_pid != 0 && BackendPidGetProc(delivery->holder_pid) == NULL
				   ? "the connection ended, and its transaction rolled back"
				   : "the transaction rolled back";

	/* It was released to a new row, or has never been delivered. */
	message_read(row, &message);
	reason = properties_get_stored(message.properties, PROPERTY_DETAIL);
	return reason.type == SELECTOR_STRING ? pnstrdup(reason.string.data, reason.string.length)
										  : NULL;
}

void
relocate_bury(Changes *changes, const Destination *queue, Message *message, DeathReason reason,
			  const char *detail)
{
	bool expired = reason == DEATH_EXPIRED;
	const char *configured = expired ? queue->expiry_queue : queue->dead_letter_queue;
	Destination *target;

	if (queue->transient || (expired && configured == NULL))
		return;

	set_property(message, PROPERTY_DETAIL,
				 detail != NULL ? property_cstring(detail) : (SelectorValue){SELECTOR_NULL});
	set_property(message, PROPERTY_ORIGIN, property_cstring(queue->name));
	set_property(message, PROPERTY_REASON, property_cstring(reasons[reason]));
	set_property(message, PROPERTY_DELIVERY_COUNT, property_integer(message->delivery.count));
	set_property(message, PROPERTY_DEAD_AT, property_integer(duration_since_1970(changes->now)));
	message->delivery = (Delivery){0};
	message->dead_letter = true;
	message->barrier = 0;
	message->expires_at = TIME_NEVER;
	target = find_dead_letter_queue(queue, configured);
	leave_queue(queue, message);
	arrival_add_stored(changes, ORIGIN_DEATH, target, message);
}

void
relocate_dead_letter(Changes *changes, const Destination *queue, MessageRow *row,
					 DeathReason reason, const char *detail)
{
	Message message;

	lift(changes, queue, row, reason == DEATH_EXPIRED ? REASON_EXPIRED : REASON_DEAD_LETTERED,
		 detail, &message);
	relocate_bury(changes, queue, &message, reason, detail);
}

bool
relocate_was_never_sent(const Message *dead_letter)
{
	SelectorValue reason = properties_get_stored(dead_letter->properties, PROPERTY_REASON);

	return reason.type == SELECTOR_STRING &&
		   strcmp(pnstrdup(reason.string.data, reason.string.length),
				  reasons[DEATH_BARRIER_FAILED]) == 0;
}

void
relocate_lift(Changes *changes, const Destination *queue, MessageRow *row, Reason reason,
			  const char *detail, Message *message)
{
	/* A removal of the queue waits for this row, and lets go of the queue while it does. */
	lift(changes, queue, row, reason, detail, message);
	lock_destination_use(queue->id.key);
}

void
relocate_release(Changes *changes, const Destination *queue, MessageRow *row, int32 count,
				 TimestampTz due, const char *detail)
{
	Message message;

	relocate_lift(changes, queue, row, REASON_RELEASED, detail, &message);
	if (detail != NULL)
		set_property(&message, PROPERTY_DETAIL, property_cstring(detail));
	message.delivery.count = count;
	message.position.due = due;
	arrival_add_stored(changes, ORIGIN_REWRITE, queue, &message);
}

void
relocate_retry(Changes *changes, const Destination *queue, MessageRow *row)
{
	Message message;

	relocate_lift(changes, queue, row, REASON_REWRITTEN, NULL, &message);
	message.position.due = message.delivery.retry_at;
	message.keeps_receipt = true;
	arrival_add_stored(changes, ORIGIN_REWRITE, queue, &message);
}

bool
relocate_transfer(Changes *changes, const Destination *queue, MessageRow *row,
				  const Destination *target, bool fresh)
{
	TimestampTz ready_at = Max(row->position.due, row->delivery.retry_at);
	Arrival arrival;
	Message message;

	lift(changes, queue, row, REASON_MOVED, target->name, &message);
	leave_queue(queue, &message);
	message.dead_letter = false;
	if (fresh)
	{
		message.delivery = (Delivery){0};
		message.properties = properties_without_history(message.properties);
	}
	else
		message.position.due = Max(message.position.due, ready_at);
	if (target->kind != KIND_TOPIC)
		return arrival_add_stored(changes, ORIGIN_MOVE, target, &message);

	/* A follow-up that failed before it was published has been to no subscription yet. */
	arrival = arrival_begin(ORIGIN_FOLLOW_UP, target);
	message.sent_at = message.deliver_at = message.position.due;
	arrival_add(changes, &arrival, &message, 1);
	change_flush(changes);
	arrival_end(&arrival);
	return true;
}
