/*
 * retired_value.c
 *	  The rows that remember a last value's version after it has left its queue.
 *
 * queue/last_value.c says when one is needed.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "lock/locks.h"
#include "store/columns.h"
#include "store/cursor.h"
#include "tables/retired_value.h"

/* Held while rows are chosen for deletion, so that no two transactions choose the same one. */
#define CLEANER_KEY 2

enum
{
	COLUMN_KEY = 1,
	COLUMN_ID,
	COLUMN_FIRST_ID,
	COLUMN_QUEUE,
	COLUMN_KEEP_UNTIL,
	COLUMN_LEFT_AT,
	COLUMN_SENT_AT
};

static const IndexKey by_key = {3, {COLUMN_KEY, COLUMN_ID, COLUMN_KEEP_UNTIL}};

static RetiredValue
read_row(const Row *row)
{
	RetiredValue retired;

	memcpy(&retired, row->prefix, sizeof(retired));
	return retired;
}

void
retired_value_insert(const RetiredValue *retired, bool unlogged)
{
	TablePair tables = table_pair_open(STORE_RETIRED_VALUE, RowExclusiveLock);
	Store *store = table_pair_get(&tables, unlogged);
	Columns row;
	HeapTuple tuple;

	columns_set(&row, COLUMN_KEY, Int64GetDatum(retired->key));
	columns_set(&row, COLUMN_ID, Int64GetDatum(retired->id));
	columns_set(&row, COLUMN_FIRST_ID, Int64GetDatum(retired->first_id));
	columns_set(&row, COLUMN_QUEUE, Int64GetDatum(retired->queue));
	columns_set(&row, COLUMN_KEEP_UNTIL, Int64GetDatum(retired->keep_until));
	columns_set(&row, COLUMN_LEFT_AT, Int64GetDatum(retired->left_at));
	columns_set(&row, COLUMN_SENT_AT, Int64GetDatum(retired->sent_at));
	tuple = columns_form(&row, store->rel->rd_att);
	store_insert(store, &tuple, 1);
	table_pair_close(&tables);
}

RetiredValue
retired_value_latest(int64 key, int64 after_id, Snapshot snapshot)
{
	TablePair tables = table_pair_open(STORE_RETIRED_VALUE, AccessShareLock);
	RetiredValue latest = {0};

	for (int unlogged = 0; unlogged < 2 && store_is_readable(tables.id, unlogged); unlogged++)
	{
		int64 from[] = {key, (latest.id != 0 ? latest.id : after_id) + 1, TIME_PAST};
		int64 to[] = {key, PG_INT64_MAX, TIME_NEVER};
		Cursor cursor;
		Row *row;

		cursor_open(&cursor, table_pair_get(&tables, unlogged), &by_key, snapshot);
		cursor.direction = BackwardScanDirection;
		cursor_seek_keys(&cursor, 2, from, to);
		while ((row = cursor_next(&cursor)) != NULL && !row->visible)
			;
		if (row != NULL)
			latest = read_row(row);
		cursor_close(&cursor);
	}
	table_pair_close(&tables);
	return latest;
}

/* Gives the value of the column at which it stopped short, or else "last". */
static int64
delete_range(AttrNumber column, int64 first, int64 last, int64 limit, Snapshot snapshot,
			 RetiredValueTest is_needed, void *argument)
{
	TablePair tables = table_pair_open(STORE_RETIRED_VALUE, RowExclusiveLock);

	lock_briefly(LOCK_CATALOG_KEY, CLEANER_KEY);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Cursor cursor;
		Row *row;

		cursor_open(&cursor, table_pair_get(&tables, unlogged), &(IndexKey){1, {column}}, snapshot);
		cursor_seek(&cursor, &first, &last);
		while ((row = cursor_next(&cursor)) != NULL)
		{
			RetiredValue retired = read_row(row);
			TimestampTz keep_until = retired.keep_until;

			if (cursor.fetched > limit && row->prefix[column - 1] > first)
			{
				last = row->prefix[column - 1];
				break;
			}
			if (!row->visible || row->gone || TransactionIdIsValid(row->locker))
				continue;
			if (is_needed == NULL || !is_needed(argument, &retired, snapshot) ||
				retired.keep_until != keep_until)
				store_delete(row->store, &row->tuple.t_self);
			if (retired.keep_until != keep_until)
				retired_value_insert(&retired, unlogged);
		}
		cursor_close(&cursor);
	}
	lock_release(LOCK_CATALOG_KEY, CLEANER_KEY);
	table_pair_close(&tables);
	return last;
}

bool
retired_value_sweep(TimestampTz *first, TimestampTz last, int64 limit, Snapshot snapshot,
					RetiredValueTest is_needed, void *argument)
{
	*first = delete_range(COLUMN_KEEP_UNTIL, *first, last, limit, snapshot, is_needed, argument);
	return *first < last;
}

void
retired_value_delete_queue(QueueKey queue)
{
	delete_range(COLUMN_QUEUE, queue, queue, PG_INT64_MAX, NULL, NULL, NULL);
}
