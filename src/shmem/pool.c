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

#define TENANT_BIT (INT64CONST(1) << 32) /* in an installation, which is an OID */

static Pool pools[POOL_COUNT];
static Pool tenant_pools[POOL_COUNT];

static int
queues_per_pool(int tracked_queues)
{
	return Max(tracked_queues / POOL_COUNT, 1);
}

static void *
carve(char *memory, Size *offset, Size size)
{
	void *start = memory == NULL ? NULL : memory + *offset;

	*offset += CACHELINEALIGN(size);
	return start;
}

/* Lays one pool out, and gives its size.  With no memory, only measures. */
static Size
lay_out(Pool *pool, char *memory, int tracked_queues, bool initialize)
{
	int queues = queues_per_pool(tracked_queues);
	int hints = queues * HINTS_PER_QUEUE;
	int nodes = queues * NODES_PER_QUEUE + SPARE_NODES;
	Size size = 0;

	pool->header = carve(memory, &size, sizeof(PoolHeader));
	pool->buckets = carve(memory, &size, queues * sizeof(Link));
	pool->to_notify = carve(memory, &size, (queues + 1) * sizeof(bool));
	pool->queues = carve(memory, &size, (queues + 1) * sizeof(QueueEntry));
	pool->hints = carve(memory, &size, (hints + 1) * sizeof(HintEntry));
	pool->nodes = carve(memory, &size, (nodes + 1) * sizeof(RangeNode));

	if (memory != NULL && initialize)
	{
		segment_initialize_lock(&pool->header->lock);
		pool->header->queues.capacity = queues;
		pool->header->hints.capacity = hints;
		pool->header->nodes.capacity = nodes;
	}
	return size;
}

static Size
area_size(int tracked_queues)
{
	Pool unused;

	return POOL_COUNT * lay_out(&unused, NULL, tracked_queues, false);
}

static void
attach_pools(Pool *these, char *memory, int tracked_queues, bool initialize)
{
	for (int i = 0; i < POOL_COUNT; i++)
	{
		these[i].number = i;
		memory += lay_out(&these[i], memory, tracked_queues, initialize);
	}
}

static void
area_attach(void *memory, int tracked_queues, bool initialize)
{
	attach_pools(pools, memory, tracked_queues, initialize);
}

static void
tenant_area_attach(void *memory, int tracked_queues, bool initialize)
{
	attach_pools(tenant_pools, memory, tracked_queues, initialize);
}

const SegmentArea pool_area = {area_size, area_attach};
const SegmentArea pool_tenant_area = {area_size, tenant_area_attach};

QueueId
pool_tenant_id(QueueId queue, TenantKey tenant)
{
	return (QueueId){queue.key ^ tenant, queue.installation | TENANT_BIT};
}

/* Keys are digests already; this spreads one name's uses in several databases. */
static uint64
queue_hash(QueueId id)
{
	return ((uint64) id.key >> 4) + (uint64) id.installation;
}

static Link *
bucket_of(Pool *pool, QueueId id)
{
	return &pool->buckets[queue_hash(id) / POOL_COUNT % pool->header->queues.capacity];
}

Pool *
pool_lock_number(int number)
{
	LWLockAcquire(&pools[number].header->lock, LW_EXCLUSIVE);
	return &pools[number];
}

Pool *
pool_lock(QueueId id)
{
	Pool *pool =
		(id.installation & TENANT_BIT ? tenant_pools : pools) + queue_hash(id) % POOL_COUNT;

	LWLockAcquire(&pool->header->lock, LW_EXCLUSIVE);
	return pool;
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
pool_new_hint(Pool *pool, QueueEntry *queue)
{
	Usage *usage = &pool->header->hints;
	Link added = usage_take(usage, pool->hints[usage->free].next);

	pool->hints[added] = (HintEntry){.version = ++pool->header->counter,
									 .queue = (Link) (queue - pool->queues),
									 .next = queue->hints};
	queue->hints = added;
	return &pool->hints[added];
}

void
pool_remove_hint(Pool *pool, HintEntry *hint)
{
	Link removed = (Link) (hint - pool->hints);
	Link *link = &pool->queues[hint->queue].hints;

	while (*link != removed)
		link = &pool->hints[*link].next;
	*link = hint->next;

	for (int table = 0; table < 2; table++)
	{
		pool_remove_nodes(pool, &hint->ranges[table]);
		pool_remove_nodes(pool, &hint->reopened[table]);
	}
	hint->queue = 0;
	usage_return(&pool->header->hints, removed, &hint->next);
}

static void
evict_hint(Pool *pool)
{
	for (;;)
	{
		HintEntry *hint = &pool->hints[usage_advance_hand(&pool->header->hints)];

		if (hint->queue != 0 && !hint->used_lately)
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

QueueEntry *
pool_find_queue(Pool *pool, QueueId id)
{
	for (Link link = *bucket_of(pool, id); link != 0; link = pool->queues[link].next)
	{
		QueueEntry *queue = &pool->queues[link];

		if (queue_id_equal(queue->id, id) && queue->database == MyDatabaseId)
			return queue;
	}
	return NULL;
}

void
pool_remove_queue(Pool *pool, QueueEntry *queue)
{
	Link removed = (Link) (queue - pool->queues);
	Link *link = bucket_of(pool, queue->id);

	while (*link != removed)
		link = &pool->queues[*link].next;
	*link = queue->next;

	while (queue->hints != 0)
		pool_remove_hint(pool, &pool->hints[queue->hints]);
	queue->database = InvalidOid;
	pool->to_notify[removed] = false;
	usage_return(&pool->header->queues, removed, &queue->next);
}

static void
evict_queue(Pool *pool)
{
	for (;;)
	{
		Link link = usage_advance_hand(&pool->header->queues);
		QueueEntry *queue = &pool->queues[link];

		if (!queue->used_lately)
		{
			worker_state_plan_sweep(queue->database,
									pool->to_notify[link] ? TIME_PAST : queue->maintain_at);
			pool_remove_queue(pool, queue);
			return;
		}
		queue->used_lately = false;
	}
}

QueueEntry *
pool_enter_queue(Pool *pool, QueueId id)
{
	QueueEntry *queue = pool_find_queue(pool, id);

	if (queue == NULL)
	{
		Usage *usage = &pool->header->queues;
		Link *bucket = bucket_of(pool, id);
		Link added;

		if (usage->count == usage->capacity)
			evict_queue(pool);
		added = usage_take(usage, pool->queues[usage->free].next);
		queue = &pool->queues[added];
		*queue = (QueueEntry){.id = id,
							  .database = MyDatabaseId,
							  .next = *bucket,
							  .facts.epoch = ++pool->header->counter,
							  .maintain_at = TIME_NEVER,
							  .rescan_at = TIME_NEVER,
							  .last_taken_id = PG_INT64_MAX};
		queue->generation = queue->facts.epoch;
		*bucket = added;
	}
	queue->used_lately = true;
	return queue;
}
