/*
 * leaf.c
 *	  Inserts many entries into a B-tree, a leaf page at a time.
 *
 * The keys of a batch are neighbours, yet index_insert() descends the tree and writes a WAL record
 * for each.  Here one descent finds the leaf, as it does for index_insert(), and all the entries
 * that belong on that page and fit are added under its lock, with one generic record.  The first
 * that does not fit is left to index_insert(), so splits and the removal of dead entries stay the
 * server's.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "base/compat.h"
#include "store/leaf.h"

#ifdef JMSQ_PORTABLE_WAL

bool
leaf_insert_all(Store *store, StoreIndex *index, HeapTuple *tuples, int count)
{
	return false;
}

#else

/*
 * A generic record compares two copies of the page, which costs about as much as this many
 * inserts.
 */
#define MIN_ENTRIES 8

/* Keys whose first columns are further apart than this are unlikely to share a page. */
#define NEAR_KEYS 1024

typedef struct Entry
{
	int64 key[MAX_KEY_COLUMNS];
	ItemPointerData tid;
} Entry;

typedef struct Inserter
{
	Relation heap;
	Relation index;
	int columns;
	BTScanInsert search;
} Inserter;

static int
compare_entries(const void *a, const void *b)
{
	const Entry *first = a;
	const Entry *second = b;

	for (int i = 0; i < MAX_KEY_COLUMNS; i++)
		if (first->key[i] != second->key[i])
			return first->key[i] < second->key[i] ? -1 : 1;
	return ItemPointerCompare((ItemPointer) &first->tid, (ItemPointer) &second->tid);
}

/* Its entries must sort as integers, never be NULL, and never be merged into posting lists. */
static bool
is_suitable(const Store *store, const StoreIndex *index)
{
	Relation rel = index->rel;

	for (int i = 0; i < index->key.count; i++)
		if ((rel->rd_opcintype[i] != INT8OID && rel->rd_opcintype[i] != TIMESTAMPTZOID) ||
			!TupleDescAttr(store->rel->rd_att, index->key.columns[i] - 1)->attnotnull)
			return false;
	return rel->rd_index->indisready && !BTGetDeduplicateItems(rel);
}

static void
get_values(const Inserter *inserter, const Entry *entry, Datum *values)
{
	for (int i = 0; i < inserter->columns; i++)
		values[i] = Int64GetDatum(entry->key[i]);
}

static IndexTuple
form_tuple(const Inserter *inserter, const Entry *entry)
{
	Datum values[MAX_KEY_COLUMNS];
	bool nulls[MAX_KEY_COLUMNS] = {false};
	IndexTuple tuple;

	get_values(inserter, entry, values);
	tuple = index_form_tuple(RelationGetDescr(inserter->index), values, nulls);
	tuple->t_tid = entry->tid;
	return tuple;
}

static void
aim_at(Inserter *inserter, Entry *entry)
{
	for (int i = 0; i < inserter->columns; i++)
		inserter->search->scankeys[i].sk_argument = Int64GetDatum(entry->key[i]);
	inserter->search->scantid = &entry->tid;
}

static bool
is_within_page(const Inserter *inserter, Page page)
{
	return P_RIGHTMOST(BTPageGetOpaque(page)) ||
		   _bt_compare(inserter->index, inserter->search, page, P_HIKEY) <= 0;
}

/* The first offset from "low" on whose item is not before the entry.  Mostly it is "low" itself. */
static OffsetNumber
find_offset(const Inserter *inserter, Page page, OffsetNumber low)
{
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));

	for (OffsetNumber middle = low; low < high; middle = low + (high - low) / 2)
	{
		if (_bt_compare(inserter->index, inserter->search, page, middle) > 0)
			low = OffsetNumberNext(middle);
		else
			high = middle;
	}
	return low;
}

/* Gives how many it added. */
static int
fill_page(Inserter *inserter, Buffer buffer, Entry *entries, int count, Size size)
{
	GenericXLogState *record = GenericXLogStart(inserter->index);
	Page page = GenericXLogRegisterBuffer(record, buffer, 0);
	OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	int added = 0;

	for (; added < count && PageGetFreeSpace(page) >= size; added++, offset++)
	{
		IndexTuple tuple;

		aim_at(inserter, &entries[added]);
		if (!is_within_page(inserter, page))
			break;
		offset = find_offset(inserter, page, offset);

		/* A posting list from before deduplication was turned off would have to be split. */
		if (offset <= PageGetMaxOffsetNumber(page) &&
			BTreeTupleIsPosting((IndexTuple) PageGetItem(page, PageGetItemId(page, offset))))
			break;
		tuple = form_tuple(inserter, &entries[added]);
		if (PageAddItem(page, (Item) tuple, size, offset, false, false) != offset)
			elog(ERROR, "could not add an entry to index \"%s\"",
				 RelationGetRelationName(inserter->index));
		pfree(tuple);
	}
	GenericXLogFinish(record);
	return added;
}

/* Adds the first entries if enough of them go on one page.  Gives how many. */
static int
insert_run(Inserter *inserter, Entry *entries, int count, Size size)
{
	int added = 0;
	Buffer buffer;

	if (count < MIN_ENTRIES ||
		(uint64) entries[MIN_ENTRIES - 1].key[0] - (uint64) entries[0].key[0] > NEAR_KEYS)
		return 0;
	aim_at(inserter, &entries[0]);
	_bt_freestack(_bt_search(inserter->index, inserter->heap, inserter->search, &buffer, BT_WRITE));
	CheckForSerializableConflictIn(inserter->index, NULL, BufferGetBlockNumber(buffer));

	aim_at(inserter, &entries[MIN_ENTRIES - 1]);
	if (is_within_page(inserter, BufferGetPage(buffer)) &&
		PageGetFreeSpace(BufferGetPage(buffer)) >= MIN_ENTRIES * size)
		added = fill_page(inserter, buffer, entries, count, size);
	_bt_relbuf(inserter->index, buffer);
	return added;
}

static void
insert_one(const Inserter *inserter, Entry *entry)
{
	Datum values[MAX_KEY_COLUMNS];
	bool nulls[MAX_KEY_COLUMNS] = {false};

	get_values(inserter, entry, values);
	index_insert(inserter->index, values, nulls, &entry->tid, inserter->heap, UNIQUE_CHECK_NO,
				 false, NULL);
}

bool
leaf_insert_all(Store *store, StoreIndex *index, HeapTuple *tuples, int count)
{
	Inserter inserter = {store->rel, NULL, index->key.count};
	IndexTuple sample;
	Entry *entries;

	if (count < MIN_ENTRIES)
		return false;
	inserter.index = store_open_index(store, index);
	if (!is_suitable(store, index))
		return false;

	entries = palloc0(count * sizeof(Entry));
	for (int i = 0; i < count; i++)
	{
		bool is_null;

		for (int column = 0; column < inserter.columns; column++)
			entries[i].key[column] = DatumGetInt64(
				heap_getattr(tuples[i], index->key.columns[column], store->rel->rd_att, &is_null));
		entries[i].tid = tuples[i]->t_self;
	}
	qsort(entries, count, sizeof(Entry), compare_entries);

	sample = form_tuple(&inserter, entries);
	inserter.search = _bt_mkscankey(inserter.index, sample);
	for (int done = 0; done < count;)
	{
		done += insert_run(&inserter, entries + done, count - done, IndexTupleSize(sample));
		if (done < count)
			insert_one(&inserter, &entries[done++]);
	}
	pfree(inserter.search);
	pfree(sample);
	pfree(entries);
	return true;
}

#endif
