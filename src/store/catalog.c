/*
 * catalog.c
 *	  Reads and writes the tables other than those of messages.
 *
 * Each has the primary key (key, row_id).  The key is a digest and the row id is random, so two
 * transactions can add the same thing without waiting for each other; readers merge such rows.  A
 * change is a delete and an insert, made under the key's brief lock.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/random.h"
#include "store/catalog.h"

Snapshot
catalog_snapshot(void)
{
	return RegisterSnapshot(GetLatestSnapshot());
}

static CatalogRow *
copy_row(Row *row)
{
	TupleDesc descriptor = row->store->rel->rd_att;
	CatalogRow *copy = palloc(sizeof(CatalogRow));
	HeapTuple tuple = HeapTupleHasExternal(&row->tuple) && row->visible
						  ? toast_flatten_tuple(&row->tuple, descriptor)
						  : heap_copytuple(&row->tuple);

	columns_deform(&copy->columns, tuple, descriptor);
	copy->unlogged = row->store->unlogged;
	copy->tid = row->tuple.t_self;
	copy->exists = row->visible;
	copy->inserter = row->inserter;
	copy->is_outdated = row->gone;
	copy->changer = row_is_inserted_by_other(row) ? row->inserter
					: row_is_locked_by_me(row)	  ? InvalidTransactionId
												  : row->locker;
	return copy;
}

/* The rows in which a column is between two values, less those before a row id. */
typedef struct RowRange
{
	AttrNumber column;
	int64 first;
	int64 last;
	int64 first_row_id;
	bool includes_coming; /* those too that are uncommitted, or later than the snapshot */
} RowRange;

/* With no snapshot, this is a read for a change. */
static List *
read_table(StoreId id, bool unlogged, RowRange range, Snapshot snapshot)
{
	IndexKey key = {range.column == CATALOG_KEY ? 2 : 1, {range.column, CATALOG_ROW_ID}};
	int64 from[] = {range.first, range.first_row_id};
	int64 to[] = {range.last, PG_INT64_MAX};
	TablePair pair = table_pair_open(id, snapshot == NULL ? RowExclusiveLock : AccessShareLock);
	List *rows = NIL;
	Cursor cursor;
	Row *row;

	if (!store_is_readable(id, unlogged))
		return NIL;
	cursor_open(&cursor, table_pair_get(&pair, unlogged), &key, snapshot);
	cursor_seek(&cursor, from, to);
	while ((row = cursor_next(&cursor)) != NULL)
		if (row->visible || (range.includes_coming && !row_is_locked_by_me(row)) ||
			(snapshot == NULL && row_is_inserted_by_other(row)))
		{
			/* The table's lock keeps the TID good. */
			row->store->keep_lock = snapshot == NULL;
			rows = lappend(rows, copy_row(row));
		}
	cursor_close(&cursor);
	table_pair_close(&pair);
	return rows;
}

static List *
read_rows(StoreId id, RowRange range, Snapshot snapshot)
{
	List *logged = read_table(id, false, range, snapshot);

	return list_concat(logged, read_table(id, true, range, snapshot));
}

List *
catalog_find(StoreId id, int64 key, Snapshot snapshot)
{
	RowRange range = {CATALOG_KEY, key, key, PG_INT64_MIN};
	List *rows = read_table(id, false, range, snapshot);

	return rows != NIL ? rows : read_table(id, true, range, snapshot);
}

List *
catalog_read(StoreId id, AttrNumber column, int64 first, int64 last, Snapshot snapshot)
{
	return read_rows(id, (RowRange){column, first, last, PG_INT64_MIN}, snapshot);
}

List *
catalog_read_latest(StoreId id, AttrNumber column, int64 first, int64 last)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows = catalog_read(id, column, first, last, snapshot);

	UnregisterSnapshot(snapshot);
	return rows;
}

List *
catalog_read_with_coming(StoreId id, AttrNumber column, int64 first, int64 last, Snapshot snapshot)
{
	return read_rows(id, (RowRange){column, first, last, PG_INT64_MIN, true}, snapshot);
}

List *
catalog_read_all(StoreId id)
{
	return catalog_read_latest(id, CATALOG_KEY, PG_INT64_MIN, PG_INT64_MAX);
}

List *
catalog_read_for_change(StoreId id, int64 key)
{
	return catalog_read_from(id, key, PG_INT64_MIN);
}

List *
catalog_read_from(StoreId id, int64 key, int64 first_row_id)
{
	return read_rows(id, (RowRange){CATALOG_KEY, key, key, first_row_id}, NULL);
}

TransactionId
catalog_changer(List *rows)
{
	foreach_ptr (const CatalogRow, row, rows)
		if (TransactionIdIsValid(row->changer))
			return row->changer;
	return InvalidTransactionId;
}

/* Some tables are never cached, and destinations are announced one by one: see invalidation.c. */
static bool
is_announced_by_table(StoreId id)
{
	return id != STORE_DEDUPE && id != STORE_TENANT_LIMIT && id != STORE_DESTINATION &&
		   id != STORE_CREATOR && id != STORE_ATTACHMENT && id != STORE_JOB_HOME &&
		   id != STORE_BARRIER && id != STORE_FOLLOW_UP;
}

/* Shows a change to this transaction at once, and to every cache when it commits. */
static void
finish_change(TablePair *pair, bool unlogged)
{
	if (is_announced_by_table(pair->id))
		CacheInvalidateRelcache(table_pair_get(pair, unlogged)->rel);
	table_pair_close(pair);
	CommandCounterIncrement();
}

void
catalog_write_row(Store *store, Columns *columns)
{
	HeapTuple tuple = columns_form(columns, store->rel->rd_att);

	store_insert(store, &tuple, 1);
}

void
catalog_insert(StoreId id, bool unlogged, int64 key, Columns *columns)
{
	catalog_insert_as(id, unlogged, key, random_token(), columns);
}

void
catalog_insert_as(StoreId id, bool unlogged, int64 key, int64 row_id, Columns *columns)
{
	TablePair pair = table_pair_open(id, RowExclusiveLock);

	columns_set(columns, CATALOG_KEY, Int64GetDatum(key));
	columns_set(columns, CATALOG_ROW_ID, Int64GetDatum(row_id));
	catalog_write_row(table_pair_get(&pair, unlogged), columns);
	finish_change(&pair, unlogged);
}

void
catalog_delete_all(StoreId id, List *rows)
{
	foreach_ptr (CatalogRow, row, rows)
	{
		TablePair pair = table_pair_open(id, RowExclusiveLock);

		if (!row->exists || TransactionIdIsValid(row->changer))
			continue;
		store_delete(table_pair_get(&pair, row->unlogged), &row->tid);
		finish_change(&pair, row->unlogged);
	}
}

void
catalog_set_string(Columns *columns, int column, const char *string)
{
	columns_set_pointer(columns, column, string == NULL ? NULL : cstring_to_text(string));
}

char *
catalog_string(const CatalogRow *row, int column)
{
	return row->columns.nulls[column] ? NULL : TextDatumGetCString(row->columns.values[column]);
}
