/*
 * pending.c
 *	  The holds, extensions and releases that this transaction will write just before it commits.
 *
 * They are a log, from whose end a rollback to a savepoint cuts.  The rows stay locked until the
 * transaction ends, so nobody else can deliver or change them meanwhile.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/errors.h"
#include "session/pending.h"

#define NO_ENTRY (-1)

typedef struct RowKey
{
	ItemPointerData tid;
	uint16 unlogged;
} RowKey;

typedef struct Entry
{
	RowKey key;
	Oid table;
	int64 id;
	Delivery delivery;
	SubTransactionId subtransaction;
	int previous; /* the row's entry before this one, once the entry is indexed */
} Entry;

typedef struct IndexEntry
{
	RowKey key;
	int latest;
} IndexEntry;

/* All in TopTransactionContext.  Most transactions never look a row up, and need no index. */
static struct
{
	Entry *entries;
	int count;
	int capacity;
	HTAB *index;
	int indexed;
	SubTransactionId forbidden_by; /* the oldest one that rules out PREPARE */
} changes;

static RowKey
key_of(const MessageRow *message)
{
	return (RowKey){message->row->tuple.t_self, message_is_unlogged(message)};
}

void
pending_forbid_prepare(void)
{
	if (changes.forbidden_by == InvalidSubTransactionId)
		changes.forbidden_by = GetCurrentSubTransactionId();
}

void
pending_set(const MessageRow *message, const Delivery *delivery)
{
	if (changes.count == changes.capacity)
	{
		int capacity = Max(4, 4 * changes.capacity);
		Size size = capacity * sizeof(Entry);

		changes.entries = changes.entries == NULL ? MemoryContextAlloc(TopTransactionContext, size)
												  : repalloc_huge(changes.entries, size);
		changes.capacity = capacity;
	}
	changes.entries[changes.count++] =
		(Entry){key_of(message), message->row->tuple.t_tableOid, message->position.id,
				*delivery,		 GetCurrentSubTransactionId(),	 NO_ENTRY};
	pending_forbid_prepare();
}

static void
update_index(void)
{
	if (changes.index == NULL)
	{
		HASHCTL control = {.keysize = sizeof(RowKey),
						   .entrysize = sizeof(IndexEntry),
						   .hcxt = TopTransactionContext};

		changes.index =
			hash_create("jmsq pending", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	for (; changes.indexed < changes.count; changes.indexed++)
	{
		Entry *entry = &changes.entries[changes.indexed];
		bool found;
		IndexEntry *slot = hash_search(changes.index, &entry->key, HASH_ENTER, &found);

		entry->previous = found ? slot->latest : NO_ENTRY;
		slot->latest = changes.indexed;
	}
}

void
pending_apply(MessageRow *message)
{
	RowKey key = key_of(message);
	IndexEntry *slot;

	if (changes.count == 0 || !row_is_locked_by_me(message->row))
		return;
	update_index();
	slot = hash_search(changes.index, &key, HASH_FIND, NULL);
	if (slot != NULL && slot->latest != NO_ENTRY)
		message->delivery = changes.entries[slot->latest].delivery;
}

/* A row's later entries overwrite its earlier ones, and nobody acts on it in between. */
void
pending_write(void)
{
	TablePair tables;
	DeliveryWriter writer;
	Oid existing = InvalidOid;

	if (changes.count == 0)
		return;
	tables = table_pair_open(STORE_MESSAGE, RowExclusiveLock);
	delivery_writer_start(&writer);
	for (const Entry *entry = changes.entries; entry < changes.entries + changes.count; entry++)
	{
		/* This very transaction may have dropped the extension. */
		if (entry->table != existing &&
			!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(entry->table)))
			continue;
		existing = entry->table;
		delivery_write(&writer, table_pair_get(&tables, entry->key.unlogged), &entry->key.tid,
					   entry->id, &entry->delivery);
	}
	delivery_flush(&writer);
	table_pair_close(&tables);
}

void
pending_check_prepare(void)
{
	if (changes.forbidden_by != InvalidSubTransactionId)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("cannot PREPARE a transaction that has held, extended or given back a "
					   "message"),
				errhint("Only sends, auto receives and acks can be prepared."));
}

void
pending_roll_back(SubTransactionId subtransaction)
{
	while (changes.count > 0 && changes.entries[changes.count - 1].subtransaction >= subtransaction)
	{
		const Entry *entry = &changes.entries[--changes.count];

		if (changes.indexed > changes.count)
		{
			((IndexEntry *) hash_search(changes.index, &entry->key, HASH_FIND, NULL))->latest =
				entry->previous;
			changes.indexed = changes.count;
		}
	}
	if (changes.forbidden_by >= subtransaction)
		changes.forbidden_by = InvalidSubTransactionId;
}

void
pending_clear(void)
{
	memset(&changes, 0, sizeof(changes));
}
