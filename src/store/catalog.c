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
	copy->changer = row_is_inserted_by_other(row) ? row->inserter
					: row_is_locked_by_me(row)	  ? InvalidTransactionId
												  : row->locker;
	return copy;
}

/* With no snapshot, this is a read for a change. */
static List *
read_twin(StoreId id, bool unlogged, AttrNumber column, int64 first, int64 last, Snapshot snapshot)
{
	IndexKey key = {column == CATALOG_KEY ? 2 : 1, {column, CATALOG_ROW_ID}};
	int64 from[] = {first, PG_INT64_MIN};
	int64 to[] = {last, PG_INT64_MAX};
	Twins twins = twins_open(id, snapshot == NULL ? RowExclusiveLock : AccessShareLock);
	List *rows = NIL;
	Cursor cursor;
	Row *row;

	if (!store_is_readable(id, unlogged))
		return NIL;
	cursor_open(&cursor, twins_get(&twins, unlogged), &key, snapshot);
	cursor_seek(&cursor, from, to);
	while ((row = cursor_next(&cursor)) != NULL)
		if (row->visible || (snapshot == NULL && row_is_inserted_by_other(row)))
		{
			/* The table's lock keeps the TID good. */
			row->store->keep_lock = snapshot == NULL;
			rows = lappend(rows, copy_row(row));
		}
	cursor_close(&cursor);
	twins_close(&twins);
	return rows;
}

static List *
read_rows(StoreId id, AttrNumber column, int64 first, int64 last, Snapshot snapshot)
{
	List *logged = read_twin(id, false, column, first, last, snapshot);

	return list_concat(logged, read_twin(id, true, column, first, last, snapshot));
}

List *
catalog_find(StoreId id, int64 key, Snapshot snapshot)
{
	List *rows = read_twin(id, false, CATALOG_KEY, key, key, snapshot);

	return rows != NIL ? rows : read_twin(id, true, CATALOG_KEY, key, key, snapshot);
}

List *
catalog_read(StoreId id, AttrNumber column, int64 first, int64 last, Snapshot snapshot)
{
	Assert(snapshot != NULL);
	return read_rows(id, column, first, last, snapshot);
}

List *
catalog_read_all(StoreId id)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows = read_rows(id, CATALOG_KEY, PG_INT64_MIN, PG_INT64_MAX, snapshot);

	UnregisterSnapshot(snapshot);
	return rows;
}

List *
catalog_read_for_change(StoreId id, int64 key)
{
	return read_rows(id, CATALOG_KEY, key, key, NULL);
}

List *
catalog_glance(StoreId id)
{
	return read_rows(id, CATALOG_KEY, PG_INT64_MIN, PG_INT64_MAX, NULL);
}

TransactionId
catalog_changer(List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);

		if (TransactionIdIsValid(row->changer))
			return row->changer;
	}
	return InvalidTransactionId;
}

/* Shows a change to this transaction at once, and to every cache when it commits. */
static void
finish_change(Twins *twins, bool unlogged)
{
	if (twins->id != STORE_DEDUPE)
		CacheInvalidateRelcache(twins_get(twins, unlogged)->rel);
	twins_close(twins);
	CommandCounterIncrement();
}

void
catalog_insert(StoreId id, bool unlogged, int64 key, Columns *columns)
{
	Twins twins = twins_open(id, RowExclusiveLock);
	Store *store = twins_get(&twins, unlogged);
	HeapTuple tuple;

	columns_set(columns, CATALOG_KEY, Int64GetDatum(key));
	columns_set(columns, CATALOG_ROW_ID, Int64GetDatum(random_token()));
	tuple = heap_form_tuple(store->rel->rd_att, columns->values + 1, columns->nulls + 1);
	store_insert(store, &tuple, 1);
	finish_change(&twins, unlogged);
}

static void
delete_row(StoreId id, const CatalogRow *row)
{
	Twins twins = twins_open(id, RowExclusiveLock);
	ItemPointerData tid = row->tid;

	store_delete(twins_get(&twins, row->unlogged), &tid);
	finish_change(&twins, row->unlogged);
}

void
catalog_delete_all(StoreId id, List *rows)
{
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);

		if (row->exists && !TransactionIdIsValid(row->changer))
			delete_row(id, row);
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
