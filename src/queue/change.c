/*
 * change.c
 *	  The one place where a stored message is changed, and all that a change owes is done.
 *
 * A caller says which row changes and why.  From that follow the totals, the hints that have to be
 * reopened, the group whose turn passes on, the waiters to wake and the queue's next maintenance.
 */
#include "postgres.h"

#include "base/duration.h"
#include "queue/change.h"
#include "queue/group.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "session/pending.h"
#include "tables/shared_body.h"

/* Maintenance looks at a hold within this time, so that it never has far to catch up. */
#define HOLD_CHECK_MS 10000

#define NO_IDS ((IdSpan){PG_INT64_MAX, PG_INT64_MIN})

typedef struct GroupEntry
{
	int64 group;
	const Destination *queue;
	bool is_freed; /* a commit may let its next message go */
} GroupEntry;

void
change_begin(Changes *changes)
{
	changes->tables = table_pair_open(STORE_MESSAGE, RowExclusiveLock);
	claim_start(&changes->claim);
	changes->now = segment_clock();
	enqueue_start(&changes->enqueuer, &changes->tables);
	changes->groups = NULL;
	changes->uncounted = (Attempts){changes->tables.context};
	changes->locks = lock_begin_call();
	changes->flights_started = 0;
	changes->flight_may_end = false;
	changes->orphans = NO_IDS;
}

static bool
has_flight(const Changes *changes)
{
	return changes->flights_started > 0 || changes->flight_may_end;
}

/* A count that read the rows before their delivery is written would drop them from its hint. */
static void
flush_flight(Changes *changes)
{
	claim_leave(&changes->claim);
	if (has_flight(changes))
		hint_note_flight(&changes->flight, changes->flights_started, changes->flight_may_end);
	changes->flights_started = 0;
	changes->flight_may_end = false;
}

void
change_flush(Changes *changes)
{
	HASH_SEQ_STATUS status;
	GroupEntry *entry;

	flush_flight(changes);
	enqueue_flush(&changes->enqueuer);
	if (changes->orphans.first <= changes->orphans.last)
		orphans_note(changes->orphans);
	changes->orphans = NO_IDS;
	if (changes->groups == NULL)
		return;

	hash_seq_init(&status, changes->groups);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		/* Even with no next message now, one may come and be found blocked before the commit. */
		group_advance(&changes->tables, entry->queue, entry->group, changes->now);
		effects_of(entry->queue->id)->ready += entry->is_freed;
	}
	hash_destroy(changes->groups);
	changes->groups = NULL;
}

/*
 * An acknowledgement that has to add rows fails if the disk is full, which is not the message's
 * fault.  So the delivery is taken off the count, in place, and put back once the rows are in.
 */
static void
uncount(Changes *changes, const MessageRow *message)
{
	attempts_add(&changes->uncounted, message);
	delivery_write_count(&changes->claim.writer, message->row->store, &message->row->tuple.t_self,
						 message->position.id, message->delivery.count - 1);
}

void
change_write_all(Changes *changes)
{
	change_flush(changes);
	members_flush(&changes->enqueuer.members);
	attempts_spend(&changes->uncounted, &changes->tables, &changes->claim.writer);
	changes->uncounted.count = 0;
}

void
change_end(Changes *changes)
{
	change_write_all(changes);
	table_pair_close(&changes->tables);
	lock_end_call(changes->locks);
}

static void
note_group(Changes *changes, const Destination *queue, int64 group, bool is_freed)
{
	GroupEntry *entry;
	bool found;

	if (changes->groups == NULL)
	{
		HASHCTL control = {.keysize = sizeof(int64),
						   .entrysize = sizeof(GroupEntry),
						   .hcxt = changes->tables.context};

		changes->groups =
			hash_create("jmsq groups", 4, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(changes->groups, &group, HASH_ENTER, &found);
	*entry = (GroupEntry){group, queue, is_freed || (found && entry->is_freed)};
}

static void
count_change(Effects *effects, const Delivery *delivery, Reason reason)
{
	int64 *counters = effects->change.counters;
	bool ends_hold = delivery->hold != HOLD_NONE &&
					 (reason == REASON_RELEASED || reason == REASON_DEAD_LETTERED);

	if (ends_hold || reason == REASON_ACKNOWLEDGED)
		effects_settle(effects, delivery->received_at);
	effects->change.deliveries.failed += ends_hold && reason == REASON_DEAD_LETTERED;
	counters[COUNTER_ACKNOWLEDGED] += reason == REASON_ACKNOWLEDGED;
	counters[COUNTER_DEAD_LETTERED] += reason == REASON_DEAD_LETTERED;
	counters[COUNTER_EXPIRED] += reason == REASON_EXPIRED;
}

static EventKind
event_for(Reason reason)
{
	static const EventKind kinds[] = {
		[REASON_RELEASED] = EVENT_RELEASED,
		[REASON_ACKNOWLEDGED] = EVENT_ACKNOWLEDGED,
		[REASON_DEAD_LETTERED] = EVENT_DEAD_LETTERED,
		[REASON_EXPIRED] = EVENT_EXPIRED,
		[REASON_CANCELLED] = EVENT_CANCELLED,
		[REASON_REPLACED] = EVENT_REPLACED,
		[REASON_PURGED] = EVENT_PURGED,
		[REASON_MOVED] = EVENT_MOVED,
	};

	return reason < lengthof(kinds) ? kinds[reason] : EVENT_NONE;
}

/* Call this once the row is locked or deleted, since it can let go of the page. */
static void
record(Changes *changes, const Destination *queue, const MessageRow *message, Reason reason,
	   const char *detail)
{
	EventLog *events = &changes->enqueuer.events;

	if (queue->retention_ms == 0)
		return;
	event_log_add_row(events, queue, message, event_for(reason), detail);
	if (events->is_full)
	{
		claim_leave(&changes->claim);
		event_log_flush(events);
	}
}

/* This comes before the lock, so that an error in between still wakes those who met it. */
static Effects *
note_change(Changes *changes, const Destination *queue, const MessageRow *message, Reason reason,
			const char *detail)
{
	Effects *effects = effects_of(queue->id);
	bool leaves_no_holder = reason != REASON_DELIVERED && reason != REASON_EXTENDED;

	count_change(effects, &message->delivery, reason);
	effects->locked++;
	effects_touch(effects, message_is_unlogged(message),
				  &(Span){message->position, message->position});
	if (message->group != 0)
		note_group(changes, queue, message->group, leaves_no_holder);

	/* The commit makes room for another message. */
	if (leaves_no_holder && message->delivery.token != 0 && limit_is_on_flight(queue))
		effects->ready++;
	return effects;
}

static HintPlace
place_of(const Destination *queue, const MessageRow *message)
{
	return (HintPlace){queue->id, message->tenant_key, message_is_unlogged(message),
					   span_of(message->position)};
}

/* The row has gone in flight, or else its flight may end. */
static void
note_flight(Changes *changes, const Destination *queue, const MessageRow *message, bool starts)
{
	HintPlace place = place_of(queue, message);
	HintPlace *run = &changes->flight;

	if (has_flight(changes) &&
		!(queue_id_equal(run->queue, place.queue) && run->tenant == place.tenant &&
		  run->unlogged == place.unlogged && span_is_near(&run->span, &place.span)))
		flush_flight(changes);
	if (!has_flight(changes))
		*run = place;
	span_cover(&run->span, &place.span);
	changes->flights_started += starts;
	changes->flight_may_end |= !starts;
}

/*
 * Makes scans look at a row that has just been locked, if it may come back "sooner" than they
 * think. One in a group always needs that: hints may have forgotten it, and while it is locked it
 * is passed over as the group's next.
 */
static void
reopen(Changes *changes, const Destination *queue, const MessageRow *message, bool sooner)
{
	HintPlace place = place_of(queue, message);

#ifndef JMSQ_FAULT_NO_REOPEN /* a fault that the model test must find */
	if (sooner || message->group != 0)
		hint_reopen(&place);
#endif
	if (message->delivery.hold == HOLD_NONE)
		return;
	if (message->group != 0)
	{
		GroupPlace group = {queue->id, message->group, place.unlogged};

		group_hint_reopen(&group, message->position.id);
	}
	note_flight(changes, queue, message, false);
}

static void
note_orphan(Changes *changes, int64 id)
{
	changes->orphans = (IdSpan){Min(changes->orphans.first, id), Max(changes->orphans.last, id)};
}

static void
release_body(Changes *changes, const MessageRow *message)
{
	note_orphan(changes, message->position.id);
	if (message_is_as_sent(message))
		return;
	claim_leave(&changes->claim);
	shared_body_adopt(message);
}

/* A version that is replaced has a later one to stand for it, and one that is rewritten stays. */
static void
retire(Changes *changes, const Destination *queue, const MessageRow *row, Reason reason)
{
	Message message;

	if (reason == REASON_REPLACED || reason == REASON_RELEASED || reason >= REASON_REWRITTEN)
		return;
	claim_leave(&changes->claim);
	message_read(row, &message);
	last_value_retire(&changes->tables, queue, &message);
}

/* A member that is retried, edited or moved gets a new row, which counts again. */
static void
count_member(Changes *changes, const MessageRow *message, BarrierId barrier, Reason reason)
{
	Members *members = &changes->enqueuer.members;

	members_count_row(members, barrier, message_is_unlogged(message), -1);
	if (reason == REASON_ACKNOWLEDGED)
		members_count(members, barrier, (MemberCounts){.acknowledged = 1});
	else if (reason != REASON_RELEASED && reason != REASON_REWRITTEN && reason != REASON_MOVED)
		members_count(members, barrier, (MemberCounts){.failed = 1});
	if (members_are_many(members))
	{
		claim_leave(&changes->claim);
		members_flush(members);
	}
}

void
change_delete(Changes *changes, const Destination *queue, MessageRow *message, Reason reason,
			  const char *detail)
{
	Effects *effects = note_change(changes, queue, message, reason, detail);
	bool is_version = message->last_value_key != 0 && queue->last_value_property != NULL;
	BarrierId barrier = message_barrier(message);

	claim_delete(&changes->claim, message);
	if (reason == REASON_ACKNOWLEDGED && (queue->retention_ms > 0 || is_version || barrier != 0))
		uncount(changes, message);
	record(changes, queue, message, reason, detail);
	effects->change.removed++;
	reopen(changes, queue, message, false);
	if (barrier != 0)
		count_member(changes, message, barrier, reason);
	if (message_shares_body(message))
		release_body(changes, message);
	if (is_version)
		retire(changes, queue, message, reason);
}

void
change_discard(Changes *changes, const Destination *queue, Message *message)
{
	event_log_add(&changes->enqueuer.events, queue, message, EVENT_REPLACED, NULL);
	if (message->barrier != 0)
		members_count(&changes->enqueuer.members, message->barrier, (MemberCounts){.failed = 1});
	if (message->shares_body)
		note_orphan(changes, message->position.id);
}

/* Might the message come back before the old hold says? */
static bool
ends_sooner(Hold new, Hold old)
{
	return old != HOLD_NONE && !(hold_is_lease(old) && new >= old);
}

static bool
comes_back_ready(const Changes *changes, const Destination *queue, MessageRow message,
				 const Delivery *delivery)
{
	Blocker blocker;

	message.delivery = *delivery;
	return state_of(&message, queue, changes->now, &blocker) == STATE_READY;
}

void
change_set_hold(Changes *changes, const Destination *queue, MessageRow *message,
				const Delivery *delivery, Reason reason)
{
	Effects *effects = note_change(changes, queue, message, reason, NULL);

	Assert((reason == REASON_RELEASED) == (delivery->hold == HOLD_NONE));

	claim_lock(&changes->claim, message);
	pending_set(message, delivery);
	record(changes, queue, message, reason, NULL);

	reopen(changes, queue, message, ends_sooner(delivery->hold, message->delivery.hold));
	if (reason == REASON_RELEASED)
	{
		bool is_ready = comes_back_ready(changes, queue, *message, delivery);

		effects->ready += is_ready;
		if (!is_ready || message->last_value_key != 0)
			effects_plan_maintenance(effects, TIME_PAST);
		return;
	}
	note_flight(changes, queue, message, true);
	effects_plan_maintenance(effects, duration_add(changes->now, HOLD_CHECK_MS));
	if (hold_is_lease(delivery->hold))
		effects_plan_maintenance(effects, delivery->hold);
}

void
change_undo_hold(Changes *changes, const Destination *queue, const MessageRow *message)
{
	pending_set(message, &message->delivery);
	note_flight(changes, queue, message, false);
}

/* A hold that is still on the row has lapsed, so that delivery has failed. */
static void
count_delivery(QueueChange *change, const MessageRow *message, const Delivery *next)
{
	const Delivery *last = &message->delivery;
	TimestampTz ready_at =
		Max(Max(message->position.due, last->retry_at), Max(last->received_at, last->hold));

	change->counters[COUNTER_DELIVERED]++;
	change->counters[COUNTER_REDELIVERED] += next->count > 1;
	change->deliveries.waited_usecs += (double) Max(next->received_at - ready_at, 0);
	change->deliveries.failed += last->hold != HOLD_NONE;
}

void
change_deliver(Changes *changes, const Destination *queue, MessageRow *message,
			   const Delivery *delivery)
{
	Delivery lasting = *delivery;

	count_delivery(&effects_of(queue->id)->change, message, delivery);
	lasting.hold = HOLD_NONE;
	claim_write(&changes->claim, message, &lasting);

	if (delivery->hold != HOLD_NONE)
		change_set_hold(changes, queue, message, delivery, REASON_DELIVERED);
	else
	{
		change_delete(changes, queue, message, REASON_ACKNOWLEDGED, NULL);
		note_flight(changes, queue, message, true);
	}
}
