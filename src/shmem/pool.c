/*
 * pool.c
 *	  The fixed pools that hold what shared memory knows of each queue.
 *
 * When a pool is full, a clock sweep evicts what has not been used lately.  That loses counters and
 * costs a later scan some time.  Work that was planned for an evicted queue is not lost: it becomes
 * a sweep of the whole database.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/pool.h"
#include "shmem/worker_state.h"

/* A busy queue has a hint for its receivers and one for maintenance, each with a range or two. */
#define HINTS_PER_QUEUE 2
#define NODES_PER_QUEUE 4
#define SPARE_NODES (4 * USUAL_RANGES)

/* Those for queues, and then as many for tenants. */
static Pool pools[2 * POOL_COUNT];

static void
lay_out(Pool *pool, SegmentLayout *layout)
{
	int owners = Max(layout->tracked_queues / POOL_COUNT, 1);
	int hints = owners * HINTS_PER_QUEUE;
	int nodes = owners * NODES_PER_QUEUE + SPARE_NODES;

	pool->header = segment_carve(layout, sizeof(PoolHeader));
	pool->buckets = segment_carve(layout, owners * sizeof(Link));
	if (pool->number < POOL_COUNT)
	{
		pool->to_notify = segment_carve(layout, (owners + 1) * sizeof(bool));
		pool->queues = segment_carve(layout, (owners + 1) * sizeof(QueueEntry));
	}
	else
		pool->tenants = segment_carve(layout, (owners + 1) * sizeof(OwnerEntry));
	pool->hints = segment_carve(layout, (hints + 1) * sizeof(HintEntry));
	pool->nodes = segment_carve(layout, (nodes + 1) * sizeof(RangeNode));

	if (layout->initialize)
	{
		segment_initialize_lock(&pool->header->lock);
		pool->header->owners.capacity = owners;
		pool->header->hints.capacity = hints;
		pool->header->nodes.capacity = nodes;
	}
}

void
pool_attach(SegmentLayout *layout)
{
	for (int i = 0; i < (int) lengthof(pools); i++)
	{
		pools[i].number = i;
		lay_out(&pools[i], layout);
	}
}

/* Keys are digests already; this spreads one name's uses in several databases. */
static uint64
owner_hash(HintOwner id)
{
	return ((uint64) id.queue.key >> 4) + (uint64) id.queue.installation + (uint64) id.tenant;
}

static Link *
bucket_of(Pool *pool, HintOwner id)
{
	return &pool->buckets[owner_hash(id) / POOL_COUNT % pool->header->owners.capacity];
}

static OwnerEntry *
owner_at(Pool *pool, Link link)
{
	return pool->queues != NULL ? &pool->queues[link].owner : &pool->tenants[link];
}

static Link
link_of(const Pool *pool, const OwnerEntry *owner)
{
	return (Link) (pool->queues != NULL ? (const QueueEntry *) owner - pool->queues
										: owner - pool->tenants);
}

Pool *
pool_lock_number(int number)
{
	LWLockAcquire(&pools[number].header->lock, LW_EXCLUSIVE);
	return &pools[number];
}

Pool *
pool_lock_owner(HintOwner id)
{
	return pool_lock_number((int) (owner_hash(id) % POOL_COUNT) +
							(id.tenant == TENANT_UNTAGGED ? 0 : POOL_COUNT));
}

void
pool_unlock(Pool *pool)
{
	LWLockRelease(&pool->header->lock);
}

/* "next_free" is the link field of the first free member. */
static Link
usage_take(Usage *usage, Link next_free)
{
	Link link = usage->free;

	Assert(usage->count < usage->capacity);
	usage->count++;
	if (link == 0)
		return ++usage->touched;
	usage->free = next_free;
	return link;
}

static void
usage_return(Usage *usage, Link link, Link *link_field)
{
	*link_field = usage->free;
	usage->free = link;
	usage->count--;
}

static Link
usage_advance_hand(Usage *usage)
{
	usage->hand = usage->hand % usage->touched + 1;
	return usage->hand;
}

RangeNode *
pool_insert_node(Pool *pool, Link *link)
{
	Usage *usage = &pool->header->nodes;
	Link added = usage_take(usage, pool->nodes[usage->free].next);

	pool->nodes[added].stamp = 0;
	pool->nodes[added].next = *link;
	*link = added;
	return &pool->nodes[added];
}

void
pool_remove_node(Pool *pool, Link *link)
{
	Link removed = *link;

	*link = pool->nodes[removed].next;
	usage_return(&pool->header->nodes, removed, &pool->nodes[removed].next);
}

void
pool_remove_nodes(Pool *pool, Link *link)
{
	while (*link != 0)
		pool_remove_node(pool, link);
}

HintEntry *
pool_new_hint(Pool *pool, OwnerEntry *owner)
{
	Usage *usage = &pool->header->hints;
	Link added = usage_take(usage, pool->hints[usage->free].next);

	pool->hints[added] = (HintEntry){
		.version = ++pool->header->counter, .owner = link_of(pool, owner), .next = owner->hints};
	owner->hints = added;
	return &pool->hints[added];
}

void
pool_remove_hint(Pool *pool, HintEntry *hint)
{
	Link removed = (Link) (hint - pool->hints);
	Link *link = &owner_at(pool, hint->owner)->hints;

	while (*link != removed)
		link = &pool->hints[*link].next;
	*link = hint->next;

	for (int table = 0; table < 2; table++)
	{
		pool_remove_nodes(pool, &hint->ranges[table]);
		pool_remove_nodes(pool, &hint->reopened[table]);
	}
	hint->owner = 0;
	usage_return(&pool->header->hints, removed, &hint->next);
}

static void
evict_hint(Pool *pool)
{
	for (;;)
	{
		HintEntry *hint = &pool->hints[usage_advance_hand(&pool->header->hints)];

		if (hint->owner != 0 && !hint->used_lately)
		{
			pool_remove_hint(pool, hint);
			return;
		}
		hint->used_lately = false;
	}
}

void
pool_reserve_hint(Pool *pool)
{
	if (pool->header->hints.count == pool->header->hints.capacity)
		evict_hint(pool);
}

void
pool_reserve_nodes(Pool *pool, int count)
{
	Assert(count <= pool->header->nodes.capacity);
	while (pool->header->nodes.count + count > pool->header->nodes.capacity)
		evict_hint(pool);
}

OwnerEntry *
pool_find_owner(Pool *pool, HintOwner id)
{
	OwnerEntry *owner;

	for (Link link = *bucket_of(pool, id); link != 0; link = owner->next)
	{
		owner = owner_at(pool, link);
		if (queue_id_equal(owner->id.queue, id.queue) && owner->id.tenant == id.tenant &&
			owner->database == MyDatabaseId)
			return owner;
	}
	return NULL;
}

void
pool_remove_owner(Pool *pool, OwnerEntry *owner)
{
	Link removed = link_of(pool, owner);
	Link *link = bucket_of(pool, owner->id);

	while (*link != removed)
		link = &owner_at(pool, *link)->next;
	*link = owner->next;

	while (owner->hints != 0)
		pool_remove_hint(pool, &pool->hints[owner->hints]);
	owner->database = InvalidOid;
	if (pool->queues != NULL)
		pool->to_notify[removed] = false;
	usage_return(&pool->header->owners, removed, &owner->next);
}

static void
evict_owner(Pool *pool)
{
	Link link;
	OwnerEntry *owner;

	while ((owner = owner_at(pool, link = usage_advance_hand(&pool->header->owners)))->used_lately)
		owner->used_lately = false;
	if (pool->queues != NULL)
		worker_state_plan_sweep(owner->database,
								pool->to_notify[link] ? TIME_PAST : pool->queues[link].maintain_at);
	pool_remove_owner(pool, owner);
}

static OwnerEntry *
add_owner(Pool *pool, HintOwner id)
{
	Usage *usage = &pool->header->owners;
	Link *bucket = bucket_of(pool, id);
	Link added;

	if (usage->count == usage->capacity)
		evict_owner(pool);
	added = usage_take(usage, owner_at(pool, usage->free)->next);
	if (pool->queues != NULL)
	{
		uint64 epoch = ++pool->header->counter;

		pool->queues[added] = (QueueEntry){.facts.epoch = epoch,
										   .facts.ledger = epoch,
										   .facts.last_unbooked_id = PG_INT64_MAX,
										   .generation = epoch,
										   .maintain_at = TIME_NEVER,
										   .rescan_at = TIME_NEVER,
										   .last_taken_id = PG_INT64_MAX};
	}
	*owner_at(pool, added) = (OwnerEntry){.id = id, .database = MyDatabaseId, .next = *bucket};
	*bucket = added;
	return owner_at(pool, added);
}

OwnerEntry *
pool_enter_owner(Pool *pool, HintOwner id)
{
	OwnerEntry *owner = pool_find_owner(pool, id);

	if (owner == NULL)
		owner = add_owner(pool, id);
	owner->used_lately = true;
	return owner;
}
