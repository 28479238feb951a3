/*
 * cache.c
 *	  This connection's cache of destinations and of each topic's subscribers.
 *
 * An item holds a destination, or the keys of the subscriptions that have one route.  An
 * invalidation of its key drops it and no other, so a publisher keeps its thousands of
 * subscriptions while other destinations come and go.  A write from outside invalidates the table,
 * which empties the cache.  What was read while any invalidation arrived may be stale, and is not
 * kept.
 *
 * The messages that commit with a change can be received a moment before its invalidation comes.
 * So a change is also announced as it is made, and nothing that is being changed by another
 * transaction is cached.  Nor are "missing" and "paused", which a waiter sleeps through.  A sender
 * may have to wait for the changing transaction: see destination/removal.c.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "lib/qunique.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/hash.h"
#include "destination/cache.h"
#include "store/invalidation.h"
#include "store/store.h"

#define MAX_CACHE_BYTES (32 * 1024 * 1024)

typedef struct Item
{
	dlist_node node;
	int64 key;
	Destination *destination; /* NULL if the key is a route's */
	KeySet subscriptions;
} Item;

/* The items whose keys have one tag. */
typedef struct Bucket
{
	Oid tag;
	dlist_head items;
} Bucket;

/* The union of a topic's routes, which is made again from them once any route has been dropped. */
typedef struct Subscribers
{
	QueueKey topic;
	KeySet subscriptions;
	uint64 made_after;
} Subscribers;

static MemoryContext context = NULL;
static HTAB *buckets = NULL;
static HTAB *topics = NULL;
static uint64 filled_in;
static uint64 invalidations = 0;
static uint64 dropped_routes = 0;

static void
on_relcache_invalidation(Datum arg, Oid relid)
{
	Bucket *bucket = buckets == NULL ? NULL : hash_search(buckets, &relid, HASH_FIND, NULL);

	invalidations++;
	if (bucket == NULL)
		return;
	while (!dlist_is_empty(&bucket->items))
	{
		Item *item = dlist_container(Item, node, dlist_pop_head_node(&bucket->items));

		if (item->destination != NULL)
			destination_free(item->destination);
		else
		{
			pfree(item->subscriptions.keys);
			dropped_routes++;
		}
		pfree(item);
	}
	hash_search(buckets, &relid, HASH_REMOVE, NULL);
}

static void
catch_up(void)
{
	uint64 generation;

	AcceptInvalidationMessages();
	generation = store_generation(STORE_DESTINATION) + store_generation(STORE_CREATOR) +
				 store_generation(STORE_ATTACHMENT);
	if (buckets != NULL && filled_in == generation &&
		MemoryContextMemAllocated(context, false) <= MAX_CACHE_BYTES)
		return;

	buckets = NULL;
	if (context == NULL)
	{
		context =
			AllocSetContextCreate(TopMemoryContext, "jmsq destinations", ALLOCSET_DEFAULT_SIZES);
		CacheRegisterRelcacheCallback(on_relcache_invalidation, (Datum) 0);
	}
	MemoryContextReset(context);
	topics = hash_table("jmsq destinations", sizeof(QueueKey), sizeof(Subscribers), context);
	buckets = hash_table("jmsq destinations", sizeof(Oid), sizeof(Bucket), context);
	filled_in = generation;
}

/* The item lasts until the next invalidation is accepted. */
static const Item *
find_item(int64 key, bool is_route)
{
	Oid tag = invalidation_tag(key);
	Bucket *bucket = hash_search(buckets, &tag, HASH_FIND, NULL);
	dlist_iter iterator;

	if (bucket == NULL)
		return NULL;
	dlist_foreach (iterator, &bucket->items)
	{
		const Item *item = dlist_container(Item, node, iterator.cur);

		if (item->key == key && (item->destination == NULL) == is_route)
			return item;
	}
	return NULL;
}

static KeySet
copy_keys(MemoryContext target, KeySet set)
{
	Size size = set.count * sizeof(QueueKey);

	return (KeySet){memcpy(MemoryContextAlloc(target, size), set.keys, size), set.count};
}

/* One of the last two is NULL. */
static void
add_item(int64 key, const Destination *destination, const KeySet *subscriptions)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Item *item = palloc0(sizeof(Item));
	Oid tag = invalidation_tag(key);
	Bucket *bucket;
	bool found;

	item->key = key;
	if (destination != NULL)
		item->destination = destination_copy(destination);
	else
		item->subscriptions = copy_keys(context, *subscriptions);
	MemoryContextSwitchTo(caller);

	bucket = hash_search(buckets, &tag, HASH_ENTER, &found);
	if (!found)
		dlist_init(&bucket->items);
	dlist_push_head(&bucket->items, &item->node);
}

Destination *
cache_destination(QueueKey key)
{
	const Item *item;
	Destination *destination;
	uint64 before;

	catch_up();
	if ((item = find_item(key, false)) != NULL)
		return destination_copy(item->destination);

	before = invalidations;
	destination = destination_read(key);
	if (invalidations == before && destination != NULL && !destination->paused &&
		!TransactionIdIsValid(destination->changer))
		add_item(key, destination, NULL);
	return destination;
}

static void
append_route(KeySet *all, int64 route, bool *any_is_growing)
{
	const Item *item = find_item(invalidation_key_of_route(route), true);
	uint64 before = invalidations;
	bool is_growing = false;
	KeySet set = item != NULL ? item->subscriptions : destination_read_route(route, &is_growing);

	if (item == NULL && invalidations == before && !is_growing)
		add_item(invalidation_key_of_route(route), NULL, &set);
	*any_is_growing |= is_growing;
	all->keys = repalloc(all->keys, (all->count + set.count) * sizeof(QueueKey));
	memcpy(all->keys + all->count, set.keys, set.count * sizeof(QueueKey));
	all->count += set.count;
}

static int
compare_keys(const void *a, const void *b)
{
	QueueKey first = *(const QueueKey *) a;
	QueueKey second = *(const QueueKey *) b;

	return (first > second) - (first < second);
}

static KeySet
gather_subscribers(const char *topic, bool *is_growing)
{
	KeySet routes = destination_routes(topic);
	KeySet all = {palloc(0), 0};

	for (int i = 0; i < routes.count; i++)
		append_route(&all, routes.keys[i], is_growing);
	qsort(all.keys, all.count, sizeof(QueueKey), compare_keys);
	all.count = (int) qunique(all.keys, all.count, sizeof(QueueKey), compare_keys);
	return all;
}

static void
keep_subscribers(QueueKey topic, KeySet set)
{
	Subscribers kept = {topic, copy_keys(context, set), dropped_routes};
	bool found;
	Subscribers *entry = hash_search(topics, &topic, HASH_ENTER, &found);

	if (found)
		pfree(entry->subscriptions.keys);
	*entry = kept;
}

static inline const Subscribers *
find_subscribers(const Destination *topic)
{
	const Subscribers *known;

	catch_up();
	known = hash_search(topics, &topic->id.key, HASH_FIND, NULL);
	return known != NULL && known->made_after == dropped_routes ? known : NULL;
}

bool
cache_knows_subscribers(const Destination *topic)
{
	return find_subscribers(topic) != NULL;
}

QueueKey *
cache_subscribers(const Destination *topic, int *count)
{
	const Subscribers *known = find_subscribers(topic);
	KeySet set;

	if (known != NULL)
		set = copy_keys(CurrentMemoryContext, known->subscriptions);
	else
	{
		uint64 before = invalidations;
		bool is_growing = false;

		set = gather_subscribers(topic->name, &is_growing);
		if (invalidations == before && !is_growing)
			keep_subscribers(topic->id.key, set);
	}
	*count = set.count;
	return set.keys;
}
