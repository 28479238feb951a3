/*
 * tally.c
 *	  The rows whose sum is the count of a barrier's members.
 *
 * A fresh row has a stamp of jmsq's clock.  The total, into which fresh rows are folded, has a
 * stamp negated.  So an index on the stamp finds the fresh rows of all barriers without meeting an
 * idle one, and a barrier's latest total is its first row, however many dead ones follow.
 */
#include "postgres.h"

#include "shmem/segment.h"
#include "shmem/worker_state.h"
#include "store/catalog.h"
#include "tables/tally.h"

enum
{
	TALLY_BARRIER = 1,
	TALLY_STAMP,
	TALLY_PENDING,
	TALLY_ACKNOWLEDGED,
	TALLY_FAILED
};

static const IndexKey by_barrier = {2, {TALLY_BARRIER, TALLY_STAMP}};
static const IndexKey by_stamp = {1, {TALLY_STAMP}};

/* Of the fresh rows that this transaction has added. */
static int64 first_stamp = TIME_NEVER;

static void
insert(Store *store, BarrierId barrier, int64 stamp, MemberCounts counts)
{
	Columns row;

	columns_set(&row, TALLY_BARRIER, Int64GetDatum(barrier));
	columns_set(&row, TALLY_STAMP, Int64GetDatum(stamp));
	columns_set(&row, TALLY_PENDING, Int64GetDatum(counts.pending));
	columns_set(&row, TALLY_ACKNOWLEDGED, Int64GetDatum(counts.acknowledged));
	columns_set(&row, TALLY_FAILED, Int64GetDatum(counts.failed));
	catalog_write_row(store, &row);
}

static TallyRow
decode(const Row *row)
{
	const int64 *column = row->prefix;

	return (TallyRow){
		column[TALLY_BARRIER - 1],
		column[TALLY_STAMP - 1],
		{column[TALLY_PENDING - 1], column[TALLY_ACKNOWLEDGED - 1], column[TALLY_FAILED - 1]},
		row->tuple.t_self};
}

void
tally_add(BarrierId barrier, bool unlogged, MemberCounts change)
{
	TablePair tables = table_pair_open(STORE_TALLY, RowExclusiveLock);
	int64 stamp = segment_stamp();

	insert(table_pair_get(&tables, unlogged), barrier, stamp, change);
	table_pair_close(&tables);
	first_stamp = Min(first_stamp, stamp);
}

void
tally_end_transaction(bool has_committed)
{
	if (has_committed && first_stamp != TIME_NEVER)
		worker_state_plan(TASK_BARRIERS, first_stamp);
	first_stamp = TIME_NEVER;
}

void
tally_add_total(Store *store, BarrierId barrier, MemberCounts counts)
{
	insert(store, barrier, -segment_stamp(), counts);
}

static void
open_barrier(Cursor *cursor, Store *store, BarrierId barrier, int64 last_stamp, Snapshot snapshot)
{
	cursor_open(cursor, store, &by_barrier, snapshot);
	cursor_seek(cursor, (int64[]){barrier, PG_INT64_MIN}, (int64[]){barrier, last_stamp});
}

MemberCounts
tally_sum(BarrierId barrier, Snapshot snapshot, bool *may_grow)
{
	TablePair tables = table_pair_open(STORE_TALLY, AccessShareLock);
	MemberCounts sum = {0};

	*may_grow = false;
	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_TALLY, unlogged); unlogged++)
	{
		Cursor cursor;
		Row *row;

		open_barrier(&cursor, table_pair_get(&tables, unlogged), barrier, PG_INT64_MAX, snapshot);
		while ((row = cursor_next(&cursor)) != NULL)
			if (row->visible)
				tally_accumulate(&sum, decode(row).counts);
			else if (!row_is_locked_by_me(row))
				*may_grow |= decode(row).counts.pending > 0;
		cursor_close(&cursor);
	}
	table_pair_close(&tables);
	return sum;
}

List *
tally_read_fresh(Store *store, int64 *stamp, int limit, bool *has_more)
{
	List *rows = NIL;
	const int64 *key;
	Cursor cursor;

	cursor_open(&cursor, store, &by_stamp, NULL);
	cursor_seek_keys(&cursor, 1, stamp, &(int64){PG_INT64_MAX});
	while ((key = cursor_next_key(&cursor)) != NULL && cursor.fetched < limit)
	{
		const Row *row;

		*stamp = *key + 1;
		row = cursor_fetch(&cursor);
		if (row != NULL && row->visible && !TransactionIdIsValid(row->locker))
		{
			TallyRow *copy = palloc(sizeof(TallyRow));

			*copy = decode(row);
			rows = lappend(rows, copy);
		}
	}
	*has_more = key != NULL;
	cursor_close(&cursor);
	return rows;
}

bool
tally_read_total(Store *store, BarrierId barrier, TallyRow *total)
{
	Cursor cursor;
	Row *row;
	bool is_free;

	open_barrier(&cursor, store, barrier, -TALLY_START, NULL);
	do
		row = cursor_next(&cursor);
	while (row != NULL && row_is_locked_by_me(row));
	*total = row != NULL ? decode(row) : (TallyRow){barrier};
	is_free = row == NULL || (row->visible && !TransactionIdIsValid(row->locker));
	cursor_close(&cursor);
	return is_free;
}

void
tally_delete(Store *store, TallyRow *row)
{
	if (ItemPointerIsValid(&row->tid))
		store_delete(store, &row->tid);
}
