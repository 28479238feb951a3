/*
 * work.c
 *	  What one call needs in order to change messages, and the bookkeeping that each change owes.
 */
#include "postgres.h"

#include "base/duration.h"
#include "queue/group.h"
#include "queue/work.h"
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
work_begin(Work *work)
{
	work->tables = twins_open(STORE_MESSAGE, RowExclusiveLock);
	claim_start(&work->claim);
	work->now = segment_clock();
	enqueue_start(&work->enqueuer, &work->tables);
	work->groups = NULL;
}

void
work_flush(Work *work)
{
	HASH_SEQ_STATUS status;
	GroupEntry *entry;

	claim_leave(&work->claim);
	enqueue_flush(&work->enqueuer);
	if (work->groups == NULL)
		return;

	hash_seq_init(&status, work->groups);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		/* Even with no next message now, one may come and be found blocked before the commit. */
		group_advance(&work->tables, entry->queue, entry->group, work->now);
		effects_of(entry->queue->id)->ready += entry->is_freed;
	}
	hash_destroy(work->groups);
	work->groups = NULL;
}

void
work_end(Work *work)
{
	work_flush(work);
	twins_close(&work->tables);
}

static void
note_group(Work *work, const Destination *queue, int64 group, bool is_freed)
{
	GroupEntry *entry;
	bool found;

	if (work->groups == NULL)
	{
		HASHCTL control = {.keysize = sizeof(int64),
						   .entrysize = sizeof(GroupEntry),
						   .hcxt = work->tables.context};

		work->groups =
			hash_create("jmsq groups", 4, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(work->groups, &group, HASH_ENTER, &found);
	*entry = (GroupEntry){group, queue, is_freed || (found && entry->is_freed)};
}

/* This comes before the lock, so that an error in between still wakes those who met it. */
static Effects *
note_lock(Work *work, const Destination *queue, const MessageRow *message, bool frees_group)
{
	Effects *effects = effects_of(queue->id);

	effects->locked++;
	effects_touch(effects, message_is_unlogged(message),
				  &(Span){message->position, message->position});
	if (message->group != 0)
		note_group(work, queue, message->group, frees_group);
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

	hint_reopen(queue->id, unlogged, &(Span){message->position, message->position});
	if (message->group != 0 && message->delivery.hold != HOLD_NONE)
		group_hint_reopen(queue->id, message->group, unlogged, message->position.id);
}

Effects *
work_delete(Work *work, const Destination *queue, MessageRow *message)
{
	Effects *effects = note_lock(work, queue, message, true);

	claim_delete(&work->claim, message);
	effects->change.removed++;
	if (message->group != 0)
		reopen(queue, message);
	return effects;
}

/* Might the message come back before the old hold says? */
static bool
ends_sooner(Hold new, Hold old)
{
	return old != HOLD_NONE && !(hold_is_lease(old) && new >= old);
}

Effects *
work_set_hold(Work *work, const Destination *queue, MessageRow *message, const Delivery *delivery)
{
	Effects *effects = note_lock(work, queue, message, delivery->hold == HOLD_NONE);

	claim_lock(&work->claim, message);
	pending_set(message, delivery);

	if (message->group != 0 || ends_sooner(delivery->hold, message->delivery.hold))
		reopen(queue, message);
	if (delivery->hold != HOLD_NONE)
		effects_plan_visit(effects, duration_add(work->now, HOLD_VISIT_MS));
	if (hold_is_lease(delivery->hold))
		effects_plan_visit(effects, delivery->hold);
	return effects;
}
