/*
 * barrier.c
 *	  The rows that give barriers their names, and remember how they finished.
 *
 * Neither counting nor closing changes a row here, so a join finds few versions and no writer.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/name.h"
#include "shmem/segment.h"
#include "store/catalog.h"
#include "tables/barrier.h"

/* How long a finished barrier keeps its name. */
#define REMEMBERED_USECS USECS_PER_DAY

enum
{
	BARRIER_ID = CATALOG_ROW_ID + 1,
	BARRIER_CREATED_AT,
	BARRIER_FINISHED_AT,
	BARRIER_ACKNOWLEDGED,
	BARRIER_FAILED,
	BARRIER_CLOSING,
	BARRIER_NAME,
	BARRIER_DESTINATION,
	BARRIER_LAST_ERROR
};

static const IndexKey by_key = {2, {CATALOG_KEY, CATALOG_ROW_ID}};
static const IndexKey by_id = {1, {BARRIER_ID}};
static const IndexKey by_finish = {1, {BARRIER_FINISHED_AT}};

/* A row is too small to be toasted, so even an uncommitted one can be read. */
static Barrier
decode(Row *row)
{
	CatalogRow copy;
	Columns *columns = &copy.columns;

	columns_deform(columns, &row->tuple, row->store->rel->rd_att);
	return (Barrier){.id = catalog_int64(&copy, BARRIER_ID),
					 .name = catalog_string(&copy, BARRIER_NAME),
					 .created_at = catalog_int64(&copy, BARRIER_CREATED_AT),
					 .last_error = catalog_string(&copy, BARRIER_LAST_ERROR),
					 .finished_at = columns_int64_or(columns, BARRIER_FINISHED_AT, TIME_NEVER),
					 .counts.acknowledged = columns_int64_or(columns, BARRIER_ACKNOWLEDGED, 0),
					 .counts.failed = columns_int64_or(columns, BARRIER_FAILED, 0),
					 .closing = columns_int64_or(columns, BARRIER_CLOSING, 0),
					 .destination = catalog_string(&copy, BARRIER_DESTINATION)};
}

static bool
is_forgotten(const Barrier *barrier)
{
	return barrier_is_finished(barrier) &&
		   barrier->finished_at <= segment_clock() - REMEMBERED_USECS;
}

/* An uncommitted row that has a deleter is of a barrier that its creator has ended already. */
static void
note_row(Barrier *merged, const Barrier *own, const Row *row)
{
	/* Whoever makes the name anew has dropped this barrier, even if it has rolled back by now. */
	if (own->id != merged->id && TransactionIdIsValid(merged->creator))
		merged->ender = merged->creator;
	merged->created_at = Min(merged->created_at, own->created_at);
	if (own->last_error != NULL)
		merged->last_error = own->last_error;

	if (row->visible)
	{
		ItemPointer tid = palloc(sizeof(ItemPointerData));

		*tid = row->tuple.t_self;
		merged->tids = lappend(merged->tids, tid);
		if (TransactionIdIsValid(row->locker))
			merged->ender = row->locker;
	}
	else if (barrier_is_finished(own) || TransactionIdIsValid(row->xmax))
		merged->ender = row->inserter;
	else
		merged->creator = row->inserter;
}

/*
 * Under the lock no row is added or deleted, but an ender can commit or abort in the middle of the
 * read.  It is reported if any of its rows was read before that, and if none was, all agree.
 */
Barrier *
barrier_read(const char *name, Snapshot snapshot)
{
	TablePair tables = table_pair_open(STORE_BARRIER, AccessShareLock);
	Store *store = table_pair_get(&tables, false);
	QueueKey key = name_key(name);
	Barrier *merged = NULL;
	Cursor cursor;
	Row *row;

	/* The table's lock keeps the TIDs good. */
	store->keep_lock = snapshot == NULL;
	cursor_open(&cursor, store, &by_key, snapshot);
	cursor_seek(&cursor, (int64[]){key, PG_INT64_MIN}, (int64[]){key, PG_INT64_MAX});
	while ((row = cursor_next(&cursor)) != NULL)
	{
		Barrier own;

		if (!row->visible && (snapshot != NULL || !row_is_inserted_by_other(row)))
			continue;
		own = decode(row);
		if (is_forgotten(&own))
			continue;
		if (strcmp(own.name, name) != 0)
			ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
					errmsg("name \"%s\" has the same digest as another barrier's", name),
					errhint("Use a different name."));
		if (merged == NULL)
			merged = memcpy(palloc(sizeof(Barrier)), &own, sizeof(Barrier));
		note_row(merged, &own, row);
	}
	cursor_close(&cursor);
	table_pair_close(&tables);
	return merged;
}

char *
barrier_name_of(BarrierId id)
{
	TablePair tables = table_pair_open(STORE_BARRIER, AccessShareLock);
	Store *store = table_pair_get(&tables, false);
	Snapshot snapshot = catalog_snapshot();
	char *name = NULL;
	Cursor cursor;
	Row *row;

	cursor_open(&cursor, store, &by_id, snapshot);
	cursor_seek(&cursor, &id, &id);
	while (name == NULL && (row = cursor_next(&cursor)) != NULL)
		if (row->visible && heap_attisnull(&row->tuple, BARRIER_FINISHED_AT, NULL))
			name = decode(row).name;
	cursor_close(&cursor);
	UnregisterSnapshot(snapshot);
	table_pair_close(&tables);
	return name;
}

void
barrier_visit_unfinished(Snapshot snapshot, void (*visit)(void *argument, const Barrier *barrier),
						 void *argument)
{
	TablePair tables = table_pair_open(STORE_BARRIER, AccessShareLock);
	Cursor cursor;
	Row *row;

	cursor_open(&cursor, table_pair_get(&tables, false), &by_id, snapshot);
	cursor_seek(&cursor, &(int64){PG_INT64_MIN}, &(int64){PG_INT64_MAX});
	while ((row = cursor_next(&cursor)) != NULL)
		if (row->visible && heap_attisnull(&row->tuple, BARRIER_FINISHED_AT, NULL))
		{
			Barrier barrier = decode(row);

			visit(argument, &barrier);
			pfree(barrier.name);
		}
	cursor_close(&cursor);
	table_pair_close(&tables);
}

void
barrier_insert(const Barrier *barrier)
{
	bool is_finished = barrier_is_finished(barrier);
	Columns row;

	columns_set(&row, BARRIER_ID, Int64GetDatum(barrier->id));
	columns_set(&row, BARRIER_CREATED_AT, Int64GetDatum(barrier->created_at));
	columns_set_if(&row, BARRIER_FINISHED_AT, Int64GetDatum(barrier->finished_at), is_finished);
	columns_set_if(&row, BARRIER_ACKNOWLEDGED, Int64GetDatum(barrier->counts.acknowledged),
				   is_finished);
	columns_set_if(&row, BARRIER_FAILED, Int64GetDatum(barrier->counts.failed), is_finished);
	columns_set_if(&row, BARRIER_CLOSING, Int64GetDatum(barrier->closing), is_finished);
	catalog_set_string(&row, BARRIER_NAME, barrier->name);
	catalog_set_string(&row, BARRIER_DESTINATION, barrier->destination);
	catalog_set_string(&row, BARRIER_LAST_ERROR, barrier->last_error);
	catalog_insert(STORE_BARRIER, false, name_key(barrier->name), &row);
}

void
barrier_delete(const Barrier *barrier)
{
	TablePair tables = table_pair_open(STORE_BARRIER, RowExclusiveLock);

	foreach_ptr (ItemPointerData, tid, barrier->tids)
		store_delete(table_pair_get(&tables, false), tid);
	table_pair_close(&tables);
	CommandCounterIncrement();
}

bool
barrier_delete_forgotten(int limit)
{
	TablePair tables = table_pair_open(STORE_BARRIER, RowExclusiveLock);
	Store *store = table_pair_get(&tables, false);
	int deleted = 0;
	Cursor cursor;
	Row *row;

	/* The margin keeps this from a row that somebody has just read, and is about to drop. */
	cursor_open(&cursor, store, &by_finish, NULL);
	cursor_seek(&cursor, &(int64){TIME_PAST},
				&(int64){segment_clock() - REMEMBERED_USECS - USECS_PER_MINUTE});
	while (deleted < limit && (row = cursor_next(&cursor)) != NULL)
		if (row->visible && !TransactionIdIsValid(row->locker))
		{
			store_delete(store, &row->tuple.t_self);
			deleted++;
		}
	cursor_close(&cursor);
	table_pair_close(&tables);
	return deleted < limit;
}
