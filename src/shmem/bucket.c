/*
 * bucket.c
 *	  The token buckets behind rate limits.
 *
 * A bucket is one number: when it will be full again, on the monotonic clock.  A full one needs no
 * slot, so slots are never evicted, which would refill a bucket.  If all that a bucket could use
 * are taken, it has no token until one comes free.  Another rate or period makes another bucket.
 *
 * Senders choose how many tenants there are, so whole queues' buckets have slots of their own.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "miscadmin.h"

#include "base/clock.h"
#include "base/duration.h"
#include "shmem/bucket.h"

#define WAYS 32
#define TENANTS_PER_QUEUE 4
#define MIN_QUEUES 256

/* Covers the rounding of a sum of many tokens' times. */
#define TOLERANCE 1e-3

typedef struct BucketSlot
{
	uint64 key;
	uint64 queue;
	double full_at; /* microseconds after the table's start */
} BucketSlot;

/* The lock guards the slots, and no other is taken under it. */
typedef struct BucketTable
{
	LWLock lock;
	int64 start;
	int queue_slots; /* these come first */
	BucketSlot slots[FLEXIBLE_ARRAY_MEMBER];
} BucketTable;

static BucketTable *table;

static int
capacity_for(int tracked_queues)
{
	return Max(tracked_queues, MIN_QUEUES) * (1 + TENANTS_PER_QUEUE);
}

static Size
area_size(int tracked_queues)
{
	return offsetof(BucketTable, slots) + capacity_for(tracked_queues) * sizeof(BucketSlot);
}

static void
area_attach(void *memory, int tracked_queues, bool initialize)
{
	table = memory;
	if (!initialize)
		return;
	segment_initialize_lock(&table->lock);
	table->start = clock_monotonic();
	table->queue_slots = Max(tracked_queues, MIN_QUEUES);
}

const SegmentArea bucket_area = {area_size, area_attach};

static uint64
hash_queue(QueueId queue)
{
	int64 parts[] = {MyDatabaseId, queue.installation, queue.key};

	return hash_bytes_extended((const unsigned char *) parts, sizeof(parts), 0);
}

static uint64
key_of(const Bucket *bucket)
{
	int64 parts[] = {bucket->tenant, bucket->rate, bucket->period_ms};

	return hash_bytes_extended((const unsigned char *) parts, sizeof(parts),
							   hash_queue(bucket->queue));
}

/* Gives the key's slot, or else the one that is free first. */
static BucketSlot *
find_slot(const Bucket *bucket, uint64 key)
{
	bool is_tenants = bucket->tenant != TENANT_UNTAGGED;
	BucketSlot *slots = table->slots + (is_tenants ? table->queue_slots : 0);
	int count = table->queue_slots * (is_tenants ? TENANTS_PER_QUEUE : 1);
	BucketSlot *soonest = &slots[key % count];

	for (int way = 0; way < WAYS; way++)
	{
		BucketSlot *slot = &slots[(key + way) % count];

		if (slot->key == key)
			return slot;
		if (slot->full_at < soonest->full_at)
			soonest = slot;
	}
	return soonest;
}

static double
token_time(const Bucket *bucket)
{
	return (double) bucket->period_ms * USECS_PER_MSEC / bucket->rate;
}

int64
bucket_wait(const Bucket *bucket, bool *has_no_slot)
{
	uint64 key = key_of(bucket);
	const BucketSlot *slot;
	double wait;

	LWLockAcquire(&table->lock, LW_SHARED);
	slot = find_slot(bucket, key);
	wait = slot->full_at - (double) (clock_monotonic() - table->start);
	*has_no_slot = slot->key != key;
	if (slot->key == key)
		wait -= token_time(bucket) * (bucket->rate - 1 + TOLERANCE * (bucket->rate > 1));
	LWLockRelease(&table->lock);
	return wait > 0 ? (int64) ceil(wait) : 0;
}

/* If another bucket has just taken the last free slot, this one takes over its debt too. */
void
bucket_spend(const Bucket *bucket)
{
	uint64 key = key_of(bucket);
	double now = (double) (clock_monotonic() - table->start);
	BucketSlot *slot;

	LWLockAcquire(&table->lock, LW_EXCLUSIVE);
	slot = find_slot(bucket, key);
	*slot =
		(BucketSlot){key, hash_queue(bucket->queue), Max(slot->full_at, now) + token_time(bucket)};
	LWLockRelease(&table->lock);
}

void
bucket_forget(QueueId queue)
{
	uint64 hash = hash_queue(queue);

	LWLockAcquire(&table->lock, LW_EXCLUSIVE);
	for (int i = 0; i < capacity_for(table->queue_slots); i++)
		if (table->slots[i].queue == hash)
			table->slots[i] = (BucketSlot){0};
	LWLockRelease(&table->lock);
}
