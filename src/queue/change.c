/*
 * change.c
 *	  The one place where a stored message is changed, and all that a change owes is done.
 *
 * A caller says which row changes and why.  From that follow the totals, the hints that have to be
 * reopened, the group whose turn passes on, the waiters to wake and the worker's next visit.
 */
#include "postgres.h"

#include "base/duration.h"
#include "queue/change.h"
#include "queue/group.h"
#include "session/pending.h"
#include "shmem/group_hint.h"
#include "shmem/hint.h"

/* Upkeep looks at a hold within this time, so that it never has far to catch up. */
#define HOLD_VISIT_MS 10000

typedef struct GroupEntry
{
	int64 group;
	const Destination *queue;
	bool is_freed; /* a commit may let its next message go */
} GroupEntry;

void
change_begin(Changes *changes)
{
	changes->tables = twins_open(STORE_MESSAGE, RowExclusiveLock);
	claim_start(&changes->claim);
	changes->now = segment_clock();
	enqueue_start(&changes->enqueuer, &changes->tables);
	changes->groups = NULL;
}

void
change_flush(Changes *changes)
{
	HASH_SEQ_STATUS status;
	GroupEntry *entry;

	claim_leave(&changes->claim);
	enqueue_flush(&changes->enqueuer);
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

void
change_end(Changes *changes)
{
	change_flush(changes);
	twins_close(&changes->tables);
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
count_change(Effects *effects, Reason reason)
{
	int64 *counters = effects->change.counters;

	counters[COUNTER_ACKNOWLEDGED] += reason == REASON_ACKNOWLEDGED;
	counters[COUNTER_DEAD_LETTERED] += reason == REASON_DEAD_LETTERED;
	counters[COUNTER_EXPIRED] += reason == REASON_EXPIRED;
}

/* This comes before the lock, so that an error in between still wakes those who met it. */
static Effects *
note_change(Changes *changes, const Destination *queue, const MessageRow *message, Reason reason,
			const char *detail)
{
	Effects *effects = effects_of(queue->id);
	bool leaves_no_holder = reason != REASON_DELIVERED && reason != REASON_EXTENDED;

	count_change(effects, reason);
	effects->locked++;
	effects_touch(effects, message_is_unlogged(message),
				  &(Span){message->position, message->position});
	if (message->group != 0)
		note_group(changes, queue, message->group, leaves_no_holder);
	return effects;
}

/*
 * Makes scans look at a row that has just been locked.  One in a group always needs that: hints may
 * have forgotten it, and while it is locked it is passed over as the group's next.
 */
static void
reopen(const Destination *queue, const MessageRow *message)
{
	bool unlogged = message_is_unlogged(message);

#ifndef JMSQ_FAULT_NO_REOPEN /* a fault that the model test must find */
	hint_reopen(queue->id, unlogged, &(Span){message->position, message->position});
#endif
	if (message->group != 0 && message->delivery.hold != HOLD_NONE)
		group_hint_reopen(queue->id, message->group, unlogged, message->position.id);
}

void
change_delete(Changes *changes, const Destination *queue, MessageRow *message, Reason reason,
			  const char *detail)
{
	Effects *effects = note_change(changes, queue, message, reason, detail);

	claim_delete(&changes->claim, message);
	effects->change.removed++;
	if (message->group != 0)
		reopen(queue, message);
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
	Obstacle obstacle;

	message.delivery = *delivery;
	return state_of(&message, queue, changes->now, &obstacle) == STATE_READY;
}

void
change_set_hold(Changes *changes, const Destination *queue, MessageRow *message,
				const Delivery *delivery, Reason reason)
{
	Effects *effects = note_change(changes, queue, message, reason, NULL);

	Assert((reason == REASON_RELEASED) == (delivery->hold == HOLD_NONE));
	claim_lock(&changes->claim, message);
	pending_set(message, delivery);

	if (message->group != 0 || ends_sooner(delivery->hold, message->delivery.hold))
		reopen(queue, message);
	if (reason != REASON_RELEASED)
		effects_plan_visit(effects, duration_add(changes->now, HOLD_VISIT_MS));
	else if (comes_back_ready(changes, queue, *message, delivery))
		effects->ready++;
	else
		effects_plan_visit(effects, TIME_PAST);
	if (hold_is_lease(delivery->hold))
		effects_plan_visit(effects, delivery->hold);
}
