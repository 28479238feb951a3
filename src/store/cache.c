/*
 * cache.c
 *	  This connection's cache of destinations and of each topic's subscribers.
 *
 * It has a shelf for each kind of News, and an announcement empties that shelf.  So a publisher
 * keeps its thousands of subscriptions while queues come and go.  A write from outside invalidates
 * the table itself, which empties both.
 *
 * Three states are never cached.  The announcement comes a moment after the commit has woken the
 * waiters, so "missing" and "paused", which a waiter sleeps through, are read each time.  The third
 * is "being changed by another transaction", which a sender may have to wait for: see removal.c.
 *
 * Since nothing is known of a missing name, making a queue or topic needs no announcement.  Only
 * its maker could be misled, by a rollback, so the maker's entry lasts no longer than its row's
 * subtransaction does.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "store/cache.h"
#include "store/store.h"

#define MAX_SHELF_BYTES (32 * 1024 * 1024)

typedef struct DestinationEntry
{
	QueueKey key;
	Destination *destination;
} DestinationEntry;

typedef struct SubscribersEntry
{
	QueueKey topic;
	QueueKey *keys;
	int count;
} SubscribersEntry;

typedef struct Shelf
{
	MemoryContext context;
	HTAB *destinations; /* NULL until the shelf is ready */
	HTAB *subscribers;
	uint64 filled_in;
} Shelf;

static Shelf shelves[NEWS_COUNT];

static HTAB *
create_table(const Shelf *shelf, Size entry_size)
{
	HASHCTL control = {
		.keysize = sizeof(QueueKey), .entrysize = entry_size, .hcxt = shelf->context};

	return hash_create("jmsq destinations", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
reset(Shelf *shelf, uint64 generation)
{
	shelf->destinations = NULL;
	if (shelf->context == NULL)
		shelf->context =
			AllocSetContextCreate(TopMemoryContext, "jmsq destinations", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(shelf->context);
	shelf->subscribers = create_table(shelf, sizeof(SubscribersEntry));
	shelf->destinations = create_table(shelf, sizeof(DestinationEntry));
	shelf->filled_in = generation;
}

/* What is read while an invalidation arrives may be stale, but then the next call drops it. */
static Shelf *
current_shelf(News news)
{
	Shelf *shelf = &shelves[news];
	uint64 generation = store_news_generation(news) + store_generation(STORE_DESTINATION) +
						store_generation(STORE_CREATOR) + store_generation(STORE_ATTACHMENT);

	if (shelf->destinations == NULL || shelf->filled_in != generation ||
		MemoryContextMemAllocated(shelf->context, false) > MAX_SHELF_BYTES)
		reset(shelf, generation);
	return shelf;
}

static const Destination *
find_destination(News news, QueueKey key)
{
	DestinationEntry *entry = hash_search(current_shelf(news)->destinations, &key, HASH_FIND, NULL);

	if (entry == NULL || (TransactionIdIsValid(entry->destination->inserter) &&
						  !TransactionIdIsCurrentTransactionId(entry->destination->inserter)))
		return NULL;
	return entry->destination;
}

static void
add_destination(const Destination *destination)
{
	Shelf *shelf = &shelves[destination_news(destination)];
	MemoryContext caller = MemoryContextSwitchTo(shelf->context);
	DestinationEntry added = {destination->id.key, destination_copy(destination)};

	MemoryContextSwitchTo(caller);
	*(DestinationEntry *) hash_search(shelf->destinations, &added.key, HASH_ENTER, NULL) = added;
}

Destination *
cache_destination(QueueKey key)
{
	Destination *destination;

	AcceptInvalidationMessages();
	for (News news = 0; news < NEWS_COUNT; news++)
	{
		const Destination *found = find_destination(news, key);

		if (found != NULL)
			return destination_copy(found);
	}

	destination = destination_read(key);
	if (destination != NULL && !destination->paused && !TransactionIdIsValid(destination->changer))
		add_destination(destination);
	return destination;
}

static int
compare_keys(const void *a, const void *b)
{
	QueueKey first = *(const QueueKey *) a;
	QueueKey second = *(const QueueKey *) b;

	return (first > second) - (first < second);
}

static SubscribersEntry *
add_subscribers(Shelf *shelf, const Destination *topic)
{
	List *found = destination_read_subscribers(topic->name);
	QueueKey *keys = MemoryContextAlloc(shelf->context, list_length(found) * sizeof(QueueKey));
	SubscribersEntry *entry;
	ListCell *cell;

	foreach (cell, found)
		keys[foreach_current_index(cell)] = *(QueueKey *) lfirst(cell);
	qsort(keys, list_length(found), sizeof(QueueKey), compare_keys);

	entry = hash_search(shelf->subscribers, &topic->id.key, HASH_ENTER, NULL);
	entry->keys = keys;
	entry->count = (int) qunique(keys, list_length(found), sizeof(QueueKey), compare_keys);
	return entry;
}

QueueKey *
cache_subscribers(const Destination *topic, int *count)
{
	Shelf *shelf;
	SubscribersEntry *entry;
	Size size;

	AcceptInvalidationMessages();
	shelf = current_shelf(NEWS_OF_SUBSCRIPTIONS);
	entry = hash_search(shelf->subscribers, &topic->id.key, HASH_FIND, NULL);
	if (entry == NULL)
		entry = add_subscribers(shelf, topic);
	*count = entry->count;
	size = entry->count * sizeof(QueueKey);
	return memcpy(palloc(size), entry->keys, size);
}
