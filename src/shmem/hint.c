/*
 * hint.c
 *	  Where in a queue there can be something to do.
 *
 * A hint is a set of ranges, each with a blocker.  It claims that no row outside the ranges is of
 * interest to scans with its tag, nor any row inside while the blocker stands.  A new hint covers
 * everything, so losing one is safe.  Two rules keep the claim true:
 *
 * - A scan that passes a row that may matter later keeps it, with the blocker that it saw.
 * - Whoever makes a row matter sooner than that (by inserting it, or by locking it to end a hold)
 *	 reopens its position afterwards.  A later scan sees that transaction and waits for it.
 *
 * A reopening can race with a scan that has passed the spot already.  So reopened spans are kept
 * beside the ranges, and a checkin removes only those that its own checkout saw.  Of two scans that
 * overlap, the one that began later prevails: it saw every span that the other can remove, and the
 * blockers that it found are the fresher.
 *
 * Take a sender S and scans A and B:
 *
 * 1. S inserts and reopens, then A checks out.  A reads the row, and keeps it until S commits.
 * 2. A checks out and passes the spot, S inserts and reopens, A checks in.  The span has a stamp
 *	  from after A's checkout, so it stays, and the next scan reads it.
 * 3. A checks out, S inserts and reopens, B checks out, reads the row and checks in, which removes
 *	  the span.  A's result lacks the row, but its version is older than B's, so it is dropped.
 *
 * A tenant's hints cannot be found from its queue's side.  So their tags include a generation of
 * the queue's, and changing that drops them all.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/hint.h"
#include "shmem/pool.h"

/* Transaction ids wrap around, but not within this time. */
#define XID_SHELF_LIFE USECS_PER_HOUR

/* An ack leaves its row's range in place.  After about this many, one scan clears them out. */
#define TIDY_ROWS 256

/*
 * An owner has this many hints for the asking, and may borrow more from its pool.  Each costs every
 * send a little, so a borrowed one keeps few reopened spans, and goes back when it is not used.
 */
#define USUAL_HINTS 32
#define BORROWED_SHELF_LIFE (30 * USECS_PER_SEC)

#define USUAL_REOPENED 12
#define BORROWED_REOPENED 2
#define SCATTERED_REOPENED 64 /* for turns and for flights, which follow no order */

#define KIND(kind) (1U << (kind))

/* What is to be added to those of an owner's hints that are of some kinds. */
typedef struct Reopening
{
	uint32 kinds;
	bool unlogged;
	Span span;
	Span turn; /* in place of the span, for HINT_TURNS */
	int64 rows;
} Reopening;

void
hint_begin(Hint *hint)
{
	for (int table = 0; table < 2; table++)
	{
		range_set_start(&hint->sets[table], USUAL_RANGES, USUAL_RANGES);
		range_set_start(&hint->inserts[table], USUAL_RANGES, USUAL_RANGES);
		hint->sets[table].is_counted = hint->kind == HINT_IN_FLIGHT;
		if (hint->kind != HINT_TURNS || table == TURNS_TENANTS)
			range_set_push(&hint->sets[table], &(Range){hint->domain, BLOCKER_NONE, 0});
	}
	hint->most_ranges = USUAL_RANGES;
	hint->is_new = true;
	hint->tidy = false;
}

void
hint_end(Hint *hint)
{
	for (int table = 0; table < 2; table++)
	{
		range_set_end(&hint->sets[table]);
		range_set_end(&hint->inserts[table]);
	}
}

/* Only queues keep count, so a tenant's hints are never tidied. */
static int64
rows_removed(const OwnerEntry *owner)
{
	return owner->id.tenant == TENANT_UNTAGGED ? ((const QueueEntry *) owner)->removed : 0;
}

/* Finds a hint and moves it to the front. */
static HintEntry *
find_hint(Pool *pool, OwnerEntry *owner, HintKind kind, int64 tag)
{
	for (Link *link = &owner->hints; *link != 0; link = &pool->hints[*link].next)
	{
		Link found = *link;
		HintEntry *entry = &pool->hints[found];

		if (entry->tag == tag && entry->kind == kind)
		{
			*link = entry->next;
			entry->next = owner->hints;
			entry->used_lately = true;
			owner->hints = found;
			return entry;
		}
	}
	return NULL;
}

/* Maintenance's hint is seldom used but costly to rebuild, so only its successor displaces it. */
static void
make_room(Pool *pool, OwnerEntry *owner, const Hint *hint)
{
	int most = Max(pool->header->hints.capacity / 2, USUAL_HINTS);
	HintEntry *oldest = NULL;
	int count = 0;

	for (Link link = owner->hints; link != 0; link = pool->hints[link].next, count++)
	{
		HintEntry *entry = &pool->hints[link];

		if (entry->kind == HINT_MAINTENANCE && hint->kind == HINT_MAINTENANCE)
		{
			pool_remove_hint(pool, entry);
			return;
		}
		if (entry->kind != HINT_MAINTENANCE)
			oldest = entry;
	}
	if (count >= most)
		pool_remove_hint(pool, oldest);
}

static HintEntry *
add_hint(Pool *pool, OwnerEntry *owner, const Hint *hint, int64 tag, TimestampTz now)
{
	HintEntry *entry;

	make_room(pool, owner, hint);
	pool_reserve_hint(pool);
	pool_reserve_nodes(pool, 2);
	entry = pool_new_hint(pool, owner);
	entry->tag = tag;
	entry->kind = hint->kind;
	entry->used_lately = true;
	entry->saved_at = now;
	entry->removed_at_tidy = rows_removed(owner);
	for (int table = 0; table < (hint->kind == HINT_TURNS ? 1 : 2); table++)
		pool_insert_node(pool, &entry->ranges[table])->range =
			(Range){hint->domain, BLOCKER_NONE, hint->kind == HINT_IN_FLIGHT ? UNCOUNTED_ROWS : 0};
	return entry;
}

static void
remove_hints(Pool *pool, OwnerEntry *owner, uint32 kinds)
{
	Link link = owner->hints;

	while (link != 0)
	{
		HintEntry *entry = &pool->hints[link];

		link = entry->next;
		if (kinds & KIND(entry->kind))
			pool_remove_hint(pool, entry);
	}
}

/* A reopening is added to all of a tenant's hints, each of which is about one rank. */
static void
open_within(RangeSet *set, Span span, const Span *domain)
{
	if (position_compare(&span.first, &domain->first) < 0)
		span.first = domain->first;
	if (position_compare(&span.last, &domain->last) > 0)
		span.last = domain->last;
	if (position_compare(&span.first, &span.last) <= 0)
		range_set_open(set, &span);
}

/* Gives how many rows were seen to wait. */
static int64
copy_out(const Pool *pool, const HintEntry *entry, int table, Hint *hint, TimestampTz now)
{
	RangeSet *set = &hint->sets[table];
	int64 waiting = 0;

	set->count = 0;
	for (Link link = entry->ranges[table]; link != 0; link = pool->nodes[link].next)
	{
		Range range = pool->nodes[link].range;
		bool is_insert = pool->nodes[link].stamp != 0;

		waiting += range.waiting;
		if (TransactionIdIsValid(range.blocker.xid) && now - entry->saved_at > XID_SHELF_LIFE)
			range.blocker = BLOCKER_NONE;
		range_set_push(is_insert ? &hint->inserts[table] : set, &range);
	}
	for (Link link = entry->reopened[table]; link != 0; link = pool->nodes[link].next)
		open_within(set, pool->nodes[link].range.span, &hint->domain);
	return waiting;
}

/* Locks the pool of the hint's owner, and gives the tag under which the hint is kept. */
static int64
lock_owner(const Hint *hint, TimestampTz now, Pool **pool, OwnerEntry **owner)
{
	QueueEntry *queue;
	uint64 generation;

	*pool = pool_lock(hint->owner.queue);
	queue = pool_enter_queue(*pool, hint->owner.queue);
	*owner = &queue->owner;
	if (queue->rescan_at <= now)
	{
		remove_hints(*pool, *owner, KIND(HINT_RECEIVE) | KIND(HINT_UNTAGGED) | KIND(HINT_TURNS));
		queue->generation = ++(*pool)->header->counter;
		queue->rescan_at = TIME_NEVER;
	}
	if (hint->owner.tenant == TENANT_UNTAGGED)
		return hint->tag;

	generation = hint->kind == HINT_IN_FLIGHT ? queue->facts.epoch : queue->generation;
	pool_unlock(*pool);
	*pool = pool_lock_owner(hint->owner);
	*owner = pool_enter_owner(*pool, hint->owner);
	return hint->tag ^ (int64) (generation << 20);
}

bool
hint_check_out(Hint *hint, bool create, TimestampTz now)
{
	Pool *pool;
	OwnerEntry *owner;
	int64 tag = lock_owner(hint, now, &pool, &owner);
	HintEntry *entry = find_hint(pool, owner, hint->kind, tag);
	int64 waiting = 0;

	hint->is_new = entry == NULL;
	if (entry == NULL && !create)
	{
		pool_unlock(pool);
		return false;
	}
	if (entry == NULL)
		entry = add_hint(pool, owner, hint, tag, now);
	hint->tag = tag;
	hint->version = ++pool->header->counter;
	hint->checkout = ++entry->checkouts;
	if (hint->kind != HINT_MAINTENANCE)
		hint->most_ranges = Max(pool->header->nodes.capacity / 4, USUAL_RANGES);
	for (int table = 0; table < 2; table++)
		waiting += copy_out(pool, entry, table, hint, now);

	/* The removals pay for the look, so long holds beside little traffic are left alone. */
	hint->tidy = hint->kind != HINT_IN_FLIGHT &&
				 rows_removed(owner) - entry->removed_at_tidy >= TIDY_ROWS + waiting / 2;
	pool_unlock(pool);
	return true;
}

/* Gives the link that follows the set's last node. */
static Link *
save_set(Pool *pool, Link *link, const RangeSet *set, bool are_inserts)
{
	for (int i = 0; i < set->count; i++)
	{
		RangeNode *node = *link != 0 ? &pool->nodes[*link] : pool_insert_node(pool, link);

		node->range = set->ranges[i];
		node->stamp = are_inserts;
		link = &node->next;
	}
	return link;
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
	Pool *pool = pool_lock_owner(hint->owner);
	OwnerEntry *owner = pool_enter_owner(pool, hint->owner);
	HintEntry *entry;

	pool_reserve_nodes(pool, sets[0]->count + sets[1]->count + hint->inserts[0].count +
								 hint->inserts[1].count);
	entry = find_hint(pool, owner, hint->kind, hint->tag);
	if (entry != NULL && entry->version < hint->version)
	{
		for (int table = 0; table < 2; table++)
		{
			Link *end = save_set(pool, &entry->ranges[table], sets[table], false);

			pool_remove_nodes(pool, save_set(pool, end, &hint->inserts[table], true));
			remove_spans_seen(pool, &entry->reopened[table], hint->checkout);
		}
		entry->version = hint->version;
		entry->saved_at = now;
		if (hint->tidy)
			entry->removed_at_tidy = rows_removed(owner);
	}
	pool_unlock(pool);
}

static int64
count_rows(const Pool *pool, Link link)
{
	int64 rows = 0;

	for (; link != 0; link = pool->nodes[link].next)
		rows += pool->nodes[link].range.waiting;
	return rows;
}

int64
hint_most_in_flight(const Hint *hint)
{
	Pool *pool;
	OwnerEntry *owner;
	int64 tag = lock_owner(hint, TIME_PAST, &pool, &owner);
	const HintEntry *entry = find_hint(pool, owner, HINT_IN_FLIGHT, tag);
	int64 rows = entry == NULL ? UNCOUNTED_ROWS : 0;

	for (int table = 0; entry != NULL && table < 2; table++)
		rows += count_rows(pool, entry->ranges[table]) + count_rows(pool, entry->reopened[table]);
	pool_unlock(pool);
	return rows;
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
	best->range.waiting += pool->nodes[best->next].range.waiting;
	pool_remove_node(pool, &best->next);
}

/*
 * A span that some scan has checked out is not widened.  If it were, steady traffic could keep it
 * from ever being removed, and every scan would start further behind.
 */
static void
add_span(Pool *pool, HintEntry *entry, int table, Range added, bool is_borrowed)
{
	bool is_scattered = entry->kind == HINT_TURNS || entry->kind == HINT_IN_FLIGHT;
	Link *list = &entry->reopened[table];
	RangeNode *node;
	int count = 0;

	for (Link link = *list; link != 0; link = node->next, count++)
	{
		node = &pool->nodes[link];
		if (node->stamp == entry->checkouts && span_is_near(&node->range.span, &added.span))
		{
			span_cover(&node->range.span, &added.span);
			node->range.waiting += added.waiting;
			return;
		}
	}
	if (count >= (is_borrowed	 ? BORROWED_REOPENED
				  : is_scattered ? SCATTERED_REOPENED
								 : USUAL_REOPENED))
		merge_reopened(pool, &pool->nodes[*list]);
	node = pool_insert_node(pool, list);
	node->range = added;
	node->stamp = entry->checkouts;
}

/* Either set of a HINT_TURNS leads a receive to the row, so the clock need not be exact. */
static void
add_reopened(Pool *pool, HintEntry *entry, const Reopening *reopening, bool is_borrowed)
{
	Range added = {reopening->span, BLOCKER_NONE, reopening->rows};
	int table = reopening->unlogged;

	if (entry->kind == HINT_TURNS)
	{
		table = added.span.first.due > segment_clock() ? TURNS_DELAYED : TURNS_TENANTS;
		added.span.last = position_rank_end(added.span.first.rank);
		if (table == TURNS_TENANTS)
			added.span = reopening->turn;
	}
	add_span(pool, entry, table, added, is_borrowed);
}

/* Gives how many hints are left. */
static int
return_unused_hints(Pool *pool, OwnerEntry *owner)
{
	Link link = owner->hints;
	TimestampTz now = TIME_PAST;
	int count = 0;

	while (link != 0)
	{
		HintEntry *entry = &pool->hints[link];

		link = entry->next;
		if (count == USUAL_HINTS && now == TIME_PAST)
			now = segment_clock();
		if (count >= USUAL_HINTS && entry->kind != HINT_MAINTENANCE &&
			now - entry->saved_at > BORROWED_SHELF_LIFE)
			pool_remove_hint(pool, entry);
		else
			count++;
	}
	return count;
}

static void
reopen_in(Pool *pool, OwnerEntry *owner, const Reopening *reopening)
{
	int number = 0;

	if (owner == NULL)
		return;
	pool_reserve_nodes(pool, return_unused_hints(pool, owner));
	for (Link link = owner->hints; link != 0; link = pool->hints[link].next, number++)
		if (reopening->kinds & KIND(pool->hints[link].kind))
			add_reopened(pool, &pool->hints[link], reopening, number >= USUAL_HINTS);
}

static void
reopen(HintOwner id, const Reopening *reopening)
{
	Pool *pool = pool_lock_owner(id);

	reopen_in(pool, pool_find_owner(pool, id), reopening);
	pool_unlock(pool);
}

/* The tenant's own hints come first: a turn that finds nothing in them would be forgotten. */
void
hint_reopen(const HintPlace *place)
{
	Reopening reopening = {
		KIND(HINT_RECEIVE) | KIND(HINT_LENGTH) | KIND(HINT_TURNS), place->unlogged, place->span,
		span_of(hint_turn_position(place->span.first.rank, Max(place->tenant, TENANT_NONE)))};

	if (place->tenant == TENANT_UNTAGGED)
		reopening.kinds |= KIND(HINT_UNTAGGED);
	else
		reopen((HintOwner){place->queue, place->tenant}, &reopening);
	reopen(hint_owner_queue(place->queue), &reopening);
}

void
hint_reopen_for_maintenance(QueueId id, bool unlogged, const Span *span)
{
	reopen(hint_owner_queue(id), &(Reopening){KIND(HINT_MAINTENANCE), unlogged, *span});
}

/*
 * Here the queue's come first, since a tenant's new hint starts from those.  The turn comes last,
 * so that a receive which gets it counts again.
 */
void
hint_note_flight(const HintPlace *place, int64 started, bool may_end)
{
	Reopening reopening = {KIND(HINT_IN_FLIGHT), place->unlogged, place->span, .rows = started};
	Pool *pool = pool_lock(place->queue);
	QueueEntry *queue = pool_enter_queue(pool, place->queue);
	bool is_limited = queue->limited_ranks != 0;

	queue->facts.used_until = position_due_later(queue->facts.used_until, place->span.last);
	reopen_in(pool, &queue->owner, &reopening);
	pool_unlock(pool);
	if (place->tenant != TENANT_UNTAGGED)
		reopen((HintOwner){place->queue, place->tenant}, &reopening);
	if (may_end && (is_limited || place->tenant != TENANT_UNTAGGED))
		hint_reopen_limited_tenant(place->queue, Max(place->tenant, TENANT_NONE));
}

void
hint_note_tenant_limit(QueueId id, int rank)
{
	Pool *pool = pool_lock(id);

	pool_enter_queue(pool, id)->limited_ranks |= 1U << rank;
	pool_unlock(pool);
}

void
hint_reopen_limited_tenant(QueueId id, TenantKey tenant)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_enter_queue(pool, id);
	uint32 ranks = queue->limited_ranks;

	for (int rank = 0; rank <= MAX_PRIORITY; rank++)
		if (ranks & 1U << rank)
			reopen_in(
				pool, &queue->owner,
				&(Reopening){KIND(HINT_TURNS), .turn = span_of(hint_turn_position(rank, tenant))});
	pool_unlock(pool);
}

void
hint_rescan_at(QueueId id, TimestampTz time)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_enter_queue(pool, id);

	queue->rescan_at = Min(queue->rescan_at, time);
	pool_unlock(pool);
}

/* The new epoch disowns the hints of the queue's groups and tenants. */
static void
forget_queue(Pool *pool, QueueEntry *queue)
{
	remove_hints(pool, &queue->owner, PG_UINT32_MAX);
	queue->generation = queue->facts.epoch = ++pool->header->counter;
	queue->last_taken_id = PG_INT64_MAX;
	queue->facts.is_use_known = false;
	queue->facts.measured_at = 0;
}

void
hint_forget(const QueueId *id)
{
	if (id != NULL)
	{
		Pool *pool = pool_lock(*id);

		forget_queue(pool, pool_enter_queue(pool, *id));
		pool_unlock(pool);
		return;
	}
	for (int number = 0; number < POOL_COUNT; number++)
	{
		Pool *pool = pool_lock_number(number);

		for (Link link = 1; link <= pool->header->owners.touched; link++)
			if (pool->queues[link].owner.database == MyDatabaseId)
				forget_queue(pool, &pool->queues[link]);
		pool_unlock(pool);
	}
}
