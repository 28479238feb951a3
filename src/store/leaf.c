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

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "base/compat.h"
#include "store/leaf.h"
#include "store/page_log.h"

/* The record has all the item pointers that move, so for fewer entries it can be the larger. */
#define MIN_ENTRIES 8

/* Keys whose first columns are further apart than this are unlikely to share a page. */
#define NEAR_KEYS 1024

typedef struct Entry
{
	int64 key[MAX_KEY_COLUMNS];
	ItemPointerData tid;
	OffsetNumber offset;
} Entry;

typedef struct Inserter
{
	Relation heap;
	Relation index;
	int columns;
	BTScanInsert search;
	IndexTuple tuple; /* serves for each entry in turn */
} Inserter;

static inline int
compare_entries(const Entry *first, const Entry *second)
{
	for (int i = 0; i < MAX_KEY_COLUMNS; i++)
		if (first->key[i] != second->key[i])
			return first->key[i] < second->key[i] ? -1 : 1;
	return ItemPointerCompare((ItemPointer) &first->tid, (ItemPointer) &second->tid);
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE Entry
#define ST_COMPARE(a, b) compare_entries(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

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

	get_values(inserter, entry, values);
	return index_form_tuple(RelationGetDescr(inserter->index), values, nulls);
}

static void
aim_at(Inserter *inserter, Entry *entry)
{
	for (int i = 0; i < inserter->columns; i++)
		inserter->search->scankeys[i].sk_argument = Int64GetDatum(entry->key[i]);
	inserter->search->scantid = &entry->tid;
}

static bool
is_within_page(Inserter *inserter, Page page, Entry *entry)
{
	aim_at(inserter, entry);
	return P_RIGHTMOST(BTPageGetOpaque(page)) ||
		   _bt_compare(inserter->index, inserter->search, page, P_HIKEY) <= 0;
}

/* How many of the first entries belong on the page, and fit. */
static int
count_for_page(Inserter *inserter, Page page, Entry *entries, int count)
{
	Size size = IndexTupleSize(inserter->tuple) + sizeof(ItemIdData);
	int low = 0;
	int high = Min(count, (int) (PageGetExactFreeSpace(page) / size));

	for (int middle = high; low < high; middle = (low + high + 1) / 2)
	{
		if (is_within_page(inserter, page, &entries[middle - 1]))
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* The first offset up to "high" whose item is not before the entry.  Mostly it is "low" itself. */
static OffsetNumber
find_offset(Inserter *inserter, Page page, Entry *entry, OffsetNumber low, OffsetNumber high)
{
	aim_at(inserter, entry);
	for (OffsetNumber middle = low; low < high; middle = low + (high - low) / 2)
	{
		if (_bt_compare(inserter->index, inserter->search, page, middle) > 0)
			low = OffsetNumberNext(middle);
		else
			high = middle;
	}
	return low;
}

/* Finds the item that each entry goes before, on the page as it is.  Gives how many have one. */
static int
find_offsets(Inserter *inserter, Page page, Entry *entries, int count)
{
	OffsetNumber end = OffsetNumberNext(PageGetMaxOffsetNumber(page));
	OffsetNumber offset = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber last = find_offset(inserter, page, &entries[count - 1], offset, end);

	for (int i = 0; i < count; i++)
	{
		if (offset < last)
			offset = find_offset(inserter, page, &entries[i], offset, last);

		/* A posting list from before deduplication was turned off would have to be split. */
		if (offset < end &&
			BTreeTupleIsPosting((IndexTuple) PageGetItem(page, PageGetItemId(page, offset))))
			return i;
		entries[i].offset = offset;
	}
	return count;
}

static void
fill_page(const Inserter *inserter, Buffer buffer, const Entry *entries, int count)
{
	IndexTuple tuple = inserter->tuple;
	Size size = IndexTupleSize(tuple);
	PageLog log;
	Page page = BufferGetPage(buffer);
	PageHeader header = (PageHeader) page;
	char *moved_items = (char *) PageGetItemId(page, entries[0].offset);

	page_log_start(&log, inserter->index, buffer);
	for (int i = 0; i < count; i++)
	{
		tuple->t_tid = entries[i].tid;
		memcpy((char *) tuple + IndexInfoFindDataOffset(0), entries[i].key,
			   inserter->columns * sizeof(int64));
		if (PageAddItem(page, (Item) tuple, size, entries[i].offset + i, false, false) ==
			InvalidOffsetNumber)
			elog(PANIC, "could not add an entry to index \"%s\"",
				 RelationGetRelationName(inserter->index));
	}
	page_log_note(&log, &header->pd_lower, sizeof(header->pd_lower) + sizeof(header->pd_upper));
	page_log_note(&log, moved_items, (char *) page + header->pd_lower - moved_items);
	page_log_note(&log, (char *) page + header->pd_upper, count * size);
	page_log_finish(&log);
}

/* Adds the first entries if enough of them go on one page.  Gives how many. */
static int
insert_run(Inserter *inserter, Entry *entries, int count)
{
	Buffer buffer;

	if (count < MIN_ENTRIES ||
		(uint64) entries[MIN_ENTRIES - 1].key[0] - (uint64) entries[0].key[0] > NEAR_KEYS)
		return 0;
	aim_at(inserter, &entries[0]);
	_bt_freestack(_bt_search(inserter->index, inserter->heap, inserter->search, &buffer, BT_WRITE));
	CheckForSerializableConflictIn(inserter->index, NULL, BufferGetBlockNumber(buffer));

	count = count_for_page(inserter, BufferGetPage(buffer), entries, count);
	count = count < MIN_ENTRIES ? 0 : find_offsets(inserter, BufferGetPage(buffer), entries, count);
	if (count > 0)
		fill_page(inserter, buffer, entries, count);
	_bt_relbuf(inserter->index, buffer);
	return count;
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
	sort_entries(entries, count);

	inserter.tuple = form_tuple(&inserter, entries);
	inserter.search = _bt_mkscankey(inserter.index, inserter.tuple);
	for (int done = 0; done < count;)
	{
		done += insert_run(&inserter, entries + done, count - done);
		if (done < count)
			insert_one(&inserter, &entries[done++]);
	}
	pfree(inserter.search);
	pfree(inserter.tuple);
	pfree(entries);
	return true;
}
