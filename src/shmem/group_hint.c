/*
 * group_hint.c
 *	  Which part of a message group has to be read to learn whose turn it is.
 *
 * The hints live in a small set-associative cache.  The group's lock lets one reader at a time
 * check a hint out, but senders take no such lock: the least id that they add meanwhile is noted,
 * and the checkin does not move past it.
 */
#include "postgres.h"

#include "shmem/pool.h"

#define WAYS 8

static GroupSlot *
find_slot(Pool *pool, QueueId id, int64 group, bool unlogged, bool create)
{
	QueueEntry *queue = create ? pool_enter_queue(pool, id) : pool_find_queue(pool, id);
	int64 tag = group ^ unlogged;
	GroupSlot *oldest = NULL;

	if (queue == NULL)
		return NULL;
	for (int way = 0; way < WAYS; way++)
	{
		GroupSlot *slot = &pool->groups[((uint64) tag + way) % pool->header->queues.capacity];

		if (slot->queue_epoch == queue->facts.epoch && slot->tag == tag)
			return slot;
		if (oldest == NULL || slot->used_at < oldest->used_at)
			oldest = slot;
	}
	if (!create)
		return NULL;
	*oldest =
		(GroupSlot){.queue_epoch = queue->facts.epoch, .tag = tag, .hint = GROUP_HINT_UNKNOWN};
	return oldest;
}

static void
pull_back(GroupSlot *slot)
{
	slot->hint.first_id = Min(slot->hint.first_id, slot->least_reopened);
	slot->hint.own_first_id = Min(slot->hint.own_first_id, slot->least_reopened);
}

GroupHint
group_hint_check_out(QueueId id, int64 group, bool unlogged, bool create, bool *found)
{
	Pool *pool = pool_lock(id);
	GroupSlot *slot = find_slot(pool, id, group, unlogged, create);
	GroupHint hint = GROUP_HINT_UNKNOWN;

	*found = slot != NULL;
	if (slot != NULL)
	{
		slot->used_at = ++pool->header->counter;
		slot->least_reopened = PG_INT64_MAX;
		hint = slot->hint;
	}
	pool_unlock(pool);
	return hint;
}

void
group_hint_check_in(QueueId id, int64 group, bool unlogged, const GroupHint *hint)
{
	Pool *pool = pool_lock(id);
	GroupSlot *slot = find_slot(pool, id, group, unlogged, false);

	if (slot != NULL)
	{
		slot->hint = *hint;
		pull_back(slot);
	}
	pool_unlock(pool);
}

void
group_hint_note_taken(QueueId id, int64 group, bool unlogged, int64 message_id)
{
	Pool *pool = pool_lock(id);
	GroupSlot *slot = find_slot(pool, id, group, unlogged, false);

	if (slot != NULL)
		slot->hint.last_taken_id = Max(slot->hint.last_taken_id, message_id);
	pool_unlock(pool);
}

void
group_hint_reopen(QueueId id, int64 group, bool unlogged, int64 message_id)
{
	Pool *pool = pool_lock(id);
	GroupSlot *slot = find_slot(pool, id, group, unlogged, false);

	if (slot != NULL)
	{
		slot->least_reopened = Min(slot->least_reopened, message_id);
		pull_back(slot);
	}
	pool_unlock(pool);
}
