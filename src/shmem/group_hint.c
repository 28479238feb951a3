/*
 * group_hint.c
 *	  Which part of a message group has to be read to learn whose turn it is.
 *
 * The hints live in a small set-associative cache.  The group's lock lets one reader at a time
 * check a hint out, but senders take no such lock: the least id that they add meanwhile is noted,
 * and the checkin does not move past it.
 *
 * A queue remembers the highest id that any of its groups has given out, so that even a group with
 * no hint need not be read to its end.
 */
#include "postgres.h"

#include "shmem/group_hint.h"
#include "shmem/pool.h"

#define WAYS 8
#define GROUPS_PER_QUEUE 4

typedef struct GroupSlot
{
	uint64 queue_epoch;
	int64 tag;
	uint64 used_at;
	int64 least_reopened;
	GroupHint hint;
} GroupSlot;

typedef struct GroupCache
{
	LWLock lock; /* taken after a pool's */
	uint64 uses;
	int capacity;
	GroupSlot slots[FLEXIBLE_ARRAY_MEMBER];
} GroupCache;

/* A queue's entry and a group's slot, while the pool and the cache are locked. */
typedef struct Access
{
	Pool *pool;
	QueueEntry *queue;
	GroupSlot *slot; /* or NULL */
} Access;

static GroupCache *cache;

void
group_hint_attach(SegmentLayout *layout)
{
	cache =
		segment_carve(layout, offsetof(GroupCache, slots) +
								  layout->tracked_queues * GROUPS_PER_QUEUE * sizeof(GroupSlot));
	if (!layout->initialize)
		return;
	segment_initialize_lock(&cache->lock);
	cache->capacity = layout->tracked_queues * GROUPS_PER_QUEUE;
}

static GroupSlot *
find_slot(uint64 epoch, int64 tag, bool create)
{
	GroupSlot *oldest = NULL;

	for (int way = 0; way < WAYS; way++)
	{
		GroupSlot *slot = &cache->slots[((uint64) tag + way) % cache->capacity];

		if (slot->queue_epoch == epoch && slot->tag == tag)
			return slot;
		if (oldest == NULL || slot->used_at < oldest->used_at)
			oldest = slot;
	}
	if (!create)
		return NULL;
	*oldest = (GroupSlot){.queue_epoch = epoch, .tag = tag, .hint = GROUP_HINT_UNKNOWN};
	return oldest;
}

static Access
begin_access(const GroupPlace *place, bool create)
{
	Pool *pool = pool_lock(place->queue);
	QueueEntry *queue = pool_enter_queue(pool, place->queue);
	uint64 epoch = queue->facts.epoch;
	int64 tag = place->group ^ place->unlogged;

	/* An epoch is unique only within its pool. */
	LWLockAcquire(&cache->lock, LW_EXCLUSIVE);
	return (Access){pool, queue, find_slot(epoch * POOL_COUNT + pool->number, tag, create)};
}

static void
end_access(const Access *access)
{
	LWLockRelease(&cache->lock);
	pool_unlock(access->pool);
}

static void
pull_back(GroupSlot *slot)
{
	slot->hint.first_id = Min(slot->hint.first_id, slot->least_reopened);
	slot->hint.own_first_id = Min(slot->hint.own_first_id, slot->least_reopened);
}

GroupHint
group_hint_check_out(const GroupPlace *place, bool create, bool *found)
{
	Access access = begin_access(place, create);
	GroupHint hint = GROUP_HINT_UNKNOWN;

	*found = access.slot != NULL;
	if (access.slot != NULL)
	{
		access.slot->used_at = ++cache->uses;
		access.slot->least_reopened = PG_INT64_MAX;
		hint = access.slot->hint;
	}
	hint.last_taken_id = Min(hint.last_taken_id, access.queue->last_taken_id);
	end_access(&access);
	return hint;
}

void
group_hint_check_in(const GroupPlace *place, const GroupHint *hint)
{
	Access access = begin_access(place, false);

	if (access.slot != NULL)
	{
		access.slot->hint = *hint;
		pull_back(access.slot);
	}
	end_access(&access);
}

void
group_hint_note_taken(const GroupPlace *place, int64 message_id)
{
	Access access = begin_access(place, false);

	if (access.slot != NULL)
		access.slot->hint.last_taken_id = Max(access.slot->hint.last_taken_id, message_id);
	access.queue->last_taken_id = Max(access.queue->last_taken_id, message_id);
	end_access(&access);
}

void
group_hint_reopen(const GroupPlace *place, int64 message_id)
{
	Access access = begin_access(place, false);

	if (access.slot != NULL)
	{
		access.slot->least_reopened = Min(access.slot->least_reopened, message_id);
		pull_back(access.slot);
	}
	end_access(&access);
}
