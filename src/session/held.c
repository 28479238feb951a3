/*
 * held.c
 *	  The messages that this connection holds in client mode, timed leases apart.
 *
 * The rows say who holds them; this list only tells acknowledge() and recover() where to look.  It
 * changes at once, and a log of the changes lets a rollback undo them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "base/hash.h"
#include "session/held.h"
#include "shmem/waiter.h"
#include "store/store.h"

typedef struct Entry
{
	int64 token;
	Oid installation;
	bool removed; /* by the current transaction */
	Held held;
} Entry;

typedef struct Change
{
	Entry *entry;
	bool is_removal;
	SubTransactionId subtransaction;
	struct Change *older;
} Change;

static HTAB *entries = NULL;
static int64 removed_count = 0;
static Change *changes = NULL; /* in TopTransactionContext */

static Change *
new_change(bool is_removal)
{
	Change *change = MemoryContextAlloc(TopTransactionContext, sizeof(Change));

	*change = (Change){NULL, is_removal, GetCurrentSubTransactionId(), changes};
	return change;
}

void
held_add(const Receipt *receipt)
{
	Oid installation = store_installation();
	Change *change = new_change(false);

	if (entries == NULL)
		entries = hash_table("jmsq held messages", sizeof(int64), sizeof(Entry), TopMemoryContext);
	change->entry = hash_search(entries, &receipt->token, HASH_ENTER, NULL);
	*change->entry = (Entry){receipt->token, installation, false, {*receipt, false}};
	changes = change;
}

void
held_remove(int64 token)
{
	Entry *entry = held_count() == 0 ? NULL : hash_search(entries, &token, HASH_FIND, NULL);

	if (entry == NULL || entry->removed)
		return;
	changes = new_change(true);
	changes->entry = entry;
	entry->removed = true;
	removed_count++;
}

int64
held_count(void)
{
	return entries == NULL ? 0 : hash_get_num_entries(entries) - removed_count;
}

static int
compare_places(const void *a, const void *b)
{
	const Receipt *first = &((const Held *) a)->receipt;
	const Receipt *second = &((const Held *) b)->receipt;

	if (first->queue != second->queue)
		return first->queue < second->queue ? -1 : 1;
	return position_compare(&first->position, &second->position);
}

/* In queue order, in which neighbours tend to share a page. */
Held *
held_list(int64 *count)
{
	Held *list = MemoryContextAllocHuge(CurrentMemoryContext, held_count() * sizeof(Held));
	HASH_SEQ_STATUS status;
	Entry *entry;

	*count = 0;
	if (entries == NULL)
		return list;
	hash_seq_init(&status, entries);
	while ((entry = hash_seq_search(&status)) != NULL)
		if (!entry->removed)
			list[(*count)++] = entry->held;
	qsort(list, *count, sizeof(Held), compare_places);
	return list;
}

/* Newest first.  A commit forgets removed entries, whose additions are then not looked at. */
void
held_finish(SubTransactionId subtransaction, Outcome outcome)
{
	for (; changes != NULL && changes->subtransaction >= subtransaction; changes = changes->older)
	{
		Entry *entry = changes->entry;

		if (changes->is_removal)
		{
			removed_count--;
			entry->removed = false;
			entry->held.prepared |= outcome == OUTCOME_PREPARE;
		}
		if (outcome == (changes->is_removal ? OUTCOME_COMMIT : OUTCOME_ABORT))
			hash_search(entries, &entry->token, HASH_REMOVE, NULL);
	}
}

/* The connection's token has ended, so its messages are free.  Tells those who wait for them. */
void
held_abandon(void)
{
	HASH_SEQ_STATUS status;
	Entry *entry;

	if (entries == NULL)
		return;
	hash_seq_init(&status, entries);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		QueueId id = {entry->held.receipt.queue, entry->installation};

		waiter_wake(id, 1);
		stats_plan_maintenance(id, TIME_PAST);
	}
	hash_destroy(entries);
	entries = NULL;
	removed_count = 0;
	changes = NULL;
}
