/*
 * turn.c
 *	  Whose turn it was last: among the tenants of a queue, and among the queues of a wait.
 *
 * This is shared so that turns hold across connections.  If it is lost, the round starts again.
 *
 * Each selector has a round of its own.  Otherwise a consumer of one tenant would keep setting the
 * round back, and the other consumers would serve only the tenant that follows it.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "base/clock.h"
#include "shmem/pool.h"
#include "shmem/turn.h"

#define WAYS 8
#define ROUNDS_PER_QUEUE 4

/* In place of a rank, for whichever of a queue's rounds has served last. */
#define ANY_RANK (-1)

/* The turns that tenants take within one rank, under one selector. */
typedef struct Round
{
	uint64 key;
	uint64 used_at;
	TenantKey last_served;
} Round;

/* A set-associative cache.  The lock guards it all, and no other is taken under it. */
typedef struct Rounds
{
	LWLock lock;
	uint64 uses;
	int capacity;
	Round slots[FLEXIBLE_ARRAY_MEMBER];
} Rounds;

static Rounds *rounds;

void
turn_attach(SegmentLayout *layout)
{
	rounds = segment_carve(layout, offsetof(Rounds, slots) +
									   layout->tracked_queues * ROUNDS_PER_QUEUE * sizeof(Round));
	if (!layout->initialize)
		return;
	segment_initialize_lock(&rounds->lock);
	rounds->capacity = layout->tracked_queues * ROUNDS_PER_QUEUE;
}

static uint64
key_of(QueueId id, int64 tag, int rank)
{
	int64 parts[] = {MyDatabaseId, id.installation, id.key, tag, rank};

	return hash_bytes_extended((const unsigned char *) parts, sizeof(parts), 0);
}

/* Gives the key's round, or else the one that has been idle longest. */
static Round *
find_round(uint64 key)
{
	Round *oldest = &rounds->slots[key % rounds->capacity];

	for (int way = 0; way < WAYS; way++)
	{
		Round *round = &rounds->slots[(key + way) % rounds->capacity];

		if (round->key == key)
			return round;
		if (round->used_at < oldest->used_at)
			oldest = round;
	}
	return oldest;
}

/* If new rounds began at the first tenant, selectors that never repeat would serve no other. */
TenantKey
turn_last_tenant(QueueId id, int64 tag, int rank)
{
	uint64 keys[] = {key_of(id, 0, ANY_RANK), key_of(id, tag, rank)};
	TenantKey tenant = TENANT_UNTAGGED;

	LWLockAcquire(&rounds->lock, LW_SHARED);
	for (size_t i = 0; i < lengthof(keys); i++)
	{
		const Round *round = find_round(keys[i]);

		if (round->key == keys[i])
			tenant = round->last_served;
	}
	LWLockRelease(&rounds->lock);
	return tenant;
}

void
turn_note_tenant(QueueId id, int64 tag, int rank, TenantKey tenant)
{
	uint64 keys[] = {key_of(id, 0, ANY_RANK), key_of(id, tag, rank)};

	LWLockAcquire(&rounds->lock, LW_EXCLUSIVE);
	for (size_t i = 0; i < lengthof(keys); i++)
		*find_round(keys[i]) = (Round){keys[i], ++rounds->uses, tenant};
	LWLockRelease(&rounds->lock);
}

int64
turn_last_named(QueueId id)
{
	Pool *pool = pool_lock(id);
	int64 named_at = pool_enter_queue(pool, id)->named_at;

	pool_unlock(pool);
	return named_at;
}

void
turn_note_named(QueueId id)
{
	int64 now = clock_monotonic();
	Pool *pool = pool_lock(id);

	pool_enter_queue(pool, id)->named_at = now;
	pool_unlock(pool);
}
