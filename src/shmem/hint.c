/*
 * hint.c
 *	  Where in a queue there can be something to do.
 *
 * A hint is a set of ranges, each with an obstacle.  It claims that no row outside the ranges is of
 * interest to scans with its tag, nor any row inside while the obstacle stands.  A new hint covers
 * everything, so losing one is safe.  Two rules keep the claim true:
 *
 * - A scan that passes a row that may matter later keeps it, with the obstacle that it saw.
 * - Whoever makes a row matter sooner than that (by inserting it, or by locking it to end a hold)
 *	 reopens its position afterwards.  A later scan sees that transaction and waits for it.
 *
 * A reopening can race with a scan that has passed the spot already.  So reopened spans are kept
 * beside the ranges, and a checkin removes only those that its own checkout saw.  Of two scans that
 * overlap, only the first to finish is saved: the other may lack a span that the first has removed.
 */
#include "postgres.h"

#include "shmem/hint.h"
#include "shmem/pool.h"

/* Transaction ids wrap around, but not within this time. */
#define XID_SHELF_LIFE USECS_PER_HOUR

/* An ack leaves its row's range in place.  After about this many, one scan clears them out. */
#define TIDY_ROWS 256

/* Finds a hint and moves it to the front. */
static HintEntry *
find_hint(Pool *pool, QueueEntry *queue, const Hint *hint)
{
	for (Link *link = &queue->hints; *link != 0; link = &pool->hints[*link].next)
	{
		Link found = *link;
		HintEntry *entry = &pool->hints[found];

		if (entry->tag == hint->tag && entry->for_upkeep == hint->for_upkeep)
		{
			*link = entry->next;
			entry->next = queue->hints;
			entry->used_lately = true;
			queue->hints = found;
			return entry;
		}
	}
	return NULL;
}

/* Upkeep's hint is seldom used but costly to rebuild, so only its own successor displaces it. */
static void
make_room_in_queue(Pool *pool, QueueEntry *queue, bool for_upkeep)
{
	HintEntry *oldest = NULL;
	int count = 0;

	for (Link link = queue->hints; link != 0; link = pool->hints[link].next, count++)
	{
		HintEntry *entry = &pool->hints[link];

		if (entry->for_upkeep && for_upkeep)
		{
			pool_remove_hint(pool, entry);
			return;
		}
		if (!entry->for_upkeep)
			oldest = entry;
	}
	if (count == MAX_HINTS_PER_QUEUE)
		pool_remove_hint(pool, oldest);
}

static HintEntry *
add_hint(Pool *pool, QueueEntry *queue, const Hint *hint)
{
	HintEntry *entry;

	make_room_in_queue(pool, queue, hint->for_upkeep);
	pool_reserve_hint(pool);
	pool_reserve_nodes(pool, 2);
	entry = pool_new_hint(pool, queue);
	entry->tag = hint->tag;
	entry->for_upkeep = hint->for_upkeep;
	entry->used_lately = true;
	entry->removed_at_tidy = queue->removed;
	for (int table = 0; table < 2; table++)
		pool_insert_node(pool, &entry->ranges[table])->range =
			(Range){span_everything(), OBSTACLE_NONE, 0};
	return entry;
}

static void
remove_receivers_hints(Pool *pool, QueueEntry *queue)
{
	Link link = queue->hints;

	while (link != 0)
	{
		HintEntry *entry = &pool->hints[link];

		link = entry->next;
		if (!entry->for_upkeep)
			pool_remove_hint(pool, entry);
	}
	queue->rescan_at = TIME_NEVER;
}

bool
hint_check_out(Hint *hint, bool create, TimestampTz now)
{
	Pool *pool = pool_lock(hint->queue);
	QueueEntry *queue = pool_enter_queue(pool, hint->queue);
	HintEntry *entry;
	int64 waiting = 0;

	if (queue->rescan_at <= now)
		remove_receivers_hints(pool, queue);
	entry = find_hint(pool, queue, hint);
	if (entry == NULL && !create)
	{
		pool_unlock(pool);
		return false;
	}
	if (entry == NULL)
		entry = add_hint(pool, queue, hint);
	hint->version = entry->version;
	hint->checkout = ++entry->checkouts;

	for (int table = 0; table < 2; table++)
	{
		RangeSet *set = &hint->sets[table];

		set->count = 0;
		for (Link link = entry->ranges[table]; link != 0; link = pool->nodes[link].next)
		{
			Range *range = &set->ranges[set->count++];

			*range = pool->nodes[link].range;
			waiting += range->waiting;
			if (TransactionIdIsValid(range->obstacle.xid) && now - entry->saved_at > XID_SHELF_LIFE)
				range->obstacle = OBSTACLE_NONE;
		}
		for (Link link = entry->reopened[table]; link != 0; link = pool->nodes[link].next)
			range_set_open(set, &pool->nodes[link].range.span);
	}

	/* The removals pay for the look, so long holds beside little traffic are left alone. */
	hint->tidy = queue->removed - entry->removed_at_tidy >= TIDY_ROWS + waiting / 2;
	pool_unlock(pool);
	return true;
}

static void
save_set(Pool *pool, Link *link, const RangeSet *set)
{
	for (int i = 0; i < set->count; i++)
	{
		RangeNode *node = *link != 0 ? &pool->nodes[*link] : pool_insert_node(pool, link);

		node->range = set->ranges[i];
		link = &node->next;
	}
	pool_remove_nodes(pool, link);
}

static void
remove_spans_seen(Pool *pool, Link *link, uint64 checkout)
{
	while (*link != 0 && pool->nodes[*link].stamp >= checkout)
		link = &pool->nodes[*link].next;
	pool_remove_nodes(pool, link);
}

void
hint_check_in(const Hint *hint, const RangeSet *const sets[2], TimestampTz now)
{
	Pool *pool = pool_lock(hint->queue);
	QueueEntry *queue = pool_enter_queue(pool, hint->queue);
	HintEntry *entry;

	pool_reserve_nodes(pool, sets[0]->count + sets[1]->count);
	entry = find_hint(pool, queue, hint);
	if (entry != NULL && entry->version == hint->version)
	{
		for (int table = 0; table < 2; table++)
		{
			save_set(pool, &entry->ranges[table], sets[table]);
			remove_spans_seen(pool, &entry->reopened[table], hint->checkout);
		}
		entry->version = ++pool->header->counter;
		entry->saved_at = now;
		if (hint->tidy)
			entry->removed_at_tidy = queue->removed;
	}
	pool_unlock(pool);
}

/* Merges the nearest two neighbours.  The newer one survives, since its stamp is the safe one. */
static void
merge_reopened(Pool *pool, RangeNode *node)
{
	RangeNode *best = node;
	double least = -1;

	for (; node->next != 0; node = &pool->nodes[node->next])
	{
		double distance = span_distance(&node->range.span, &pool->nodes[node->next].range.span);

		if (least < 0 || distance <= least)
		{
			least = distance;
			best = node;
		}
	}
	span_cover(&best->range.span, &pool->nodes[best->next].range.span);
	pool_remove_node(pool, &best->next);
}

/*
 * A span that some scan has checked out is not widened.  If it were, steady traffic could keep it
 * from ever being removed, and every scan would start further behind.
 */
static void
add_reopened(Pool *pool, HintEntry *entry, Link *list, const Span *span)
{
	RangeNode *node;
	int count = 0;

	for (Link link = *list; link != 0; link = node->next, count++)
	{
		node = &pool->nodes[link];
		if (node->stamp == entry->checkouts && span_is_near(&node->range.span, span))
		{
			span_cover(&node->range.span, span);
			return;
		}
	}
	if (count == MAX_REOPENED)
		merge_reopened(pool, &pool->nodes[*list]);
	node = pool_insert_node(pool, list);
	node->range.span = *span;
	node->stamp = entry->checkouts;
}

static void
reopen(QueueId id, bool unlogged, const Span *span, bool for_upkeep)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_find_queue(pool, id);

	if (queue != NULL && queue->hints != 0)
	{
		pool_reserve_nodes(pool, MAX_HINTS_PER_QUEUE);
		for (Link link = queue->hints; link != 0; link = pool->hints[link].next)
		{
			HintEntry *entry = &pool->hints[link];

			if (entry->for_upkeep == for_upkeep)
				add_reopened(pool, entry, &entry->reopened[unlogged], span);
		}
	}
	pool_unlock(pool);
}

void
hint_reopen(QueueId id, bool unlogged, const Span *span)
{
	reopen(id, unlogged, span, false);
}

void
hint_reopen_for_upkeep(QueueId id, bool unlogged, const Span *span)
{
	reopen(id, unlogged, span, true);
}

void
hint_rescan_at(QueueId id, TimestampTz time)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_enter_queue(pool, id);

	queue->rescan_at = Min(queue->rescan_at, time);
	pool_unlock(pool);
}
