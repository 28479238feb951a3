/*
 * tenant_limit.c
 *	  The rows that give single tenants limits of their own, or pause them.
 *
 * One transaction at a time changes a queue's, and a newer row has a lower row id.  So a read stops
 * at the first row that counts, however many earlier versions cannot be cleared away yet.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "store/catalog.h"
#include "tables/tenant_limit.h"

static const IndexKey by_key = {2, {CATALOG_KEY, CATALOG_ROW_ID}};

/* TENANT_NONE is the same in all queues. */
static int64
key_of(const Destination *queue, TenantKey tenant)
{
	return queue->id.key ^ tenant;
}

static int32
limit_in(const Columns *row, int column)
{
	return row->nulls[column] ? LIMIT_OF_QUEUE : DatumGetInt32(row->values[column]);
}

static void
set_from_row(TenantLimit *limit, const Columns *row)
{
	limit->max_in_flight = limit_in(row, TENANT_LIMIT_MAX_IN_FLIGHT);
	limit->rate = limit_in(row, TENANT_LIMIT_RATE);
	limit->paused = !row->nulls[TENANT_LIMIT_PAUSED];
}

/* A change that committed after the snapshot shows as a row both visible and gone, or neither. */
static void
note_change(TenantLimit *limit, const Row *row)
{
	TransactionId changer = TransactionIdIsValid(row->locker) ? row->locker : row->inserter;

	if (limit->is_changing || (!TransactionIdIsValid(changer) && row->visible != row->gone))
		return;
	limit->is_changing = true;
	if (!TransactionIdIsCurrentTransactionId(changer))
		limit->changer = changer;
}

/* Also deletes the row, if asked to.  Gives the lowest row id that it has met, or else 0. */
static int64
visit(const Destination *queue, TenantKey tenant, bool deletes, TenantLimit *limit)
{
	TablePair pair =
		table_pair_open(STORE_TENANT_LIMIT, deletes ? RowExclusiveLock : AccessShareLock);
	int64 from[] = {key_of(queue, tenant), PG_INT64_MIN};
	int64 to[] = {from[0], PG_INT64_MAX};
	int64 lowest = 0;
	Cursor cursor;
	Row *row;

	*limit = TENANT_LIMIT_NONE;
	if (!store_is_readable(STORE_TENANT_LIMIT, queue->transient))
		return lowest;
	cursor_open(&cursor, table_pair_get(&pair, queue->transient), &by_key, catalog_snapshot());
	cursor_seek(&cursor, from, to);
	while ((row = cursor_next(&cursor)) != NULL)
	{
		lowest = Min(lowest, row->prefix[CATALOG_ROW_ID - 1]);
		note_change(limit, row);
		if (row->visible || (row->deleting && row_is_locked_by_me(row)))
			break;
	}
	if (row != NULL && row->visible)
	{
		Columns columns;

		columns_deform(&columns, &row->tuple, row->store->rel->rd_att);
		set_from_row(limit, &columns);
		if (deletes)
			store_delete(row->store, &row->tuple.t_self);
	}
	cursor_close(&cursor);
	UnregisterSnapshot(cursor.snapshot);
	table_pair_close(&pair);
	return lowest;
}

TenantLimit
tenant_limit_read(const Destination *queue, TenantKey tenant)
{
	TenantLimit limit;

	visit(queue, tenant, false, &limit);
	return limit;
}

void
tenant_limit_write(const Destination *queue, TenantKey tenant, text *name, TenantLimit limit)
{
	TenantLimit old;
	int64 row_id = visit(queue, tenant, true, &old) - 1;
	Columns row;

	CommandCounterIncrement();
	if (limit.max_in_flight == LIMIT_OF_QUEUE && limit.rate == LIMIT_OF_QUEUE && !limit.paused)
		return;
	columns_set(&row, TENANT_LIMIT_QUEUE, Int64GetDatum(queue->id.key));
	columns_set_pointer(&row, TENANT_LIMIT_TENANT, name);
	columns_set_if(&row, TENANT_LIMIT_MAX_IN_FLIGHT, Int32GetDatum(limit.max_in_flight),
				   limit.max_in_flight != LIMIT_OF_QUEUE);
	columns_set_if(&row, TENANT_LIMIT_RATE, Int32GetDatum(limit.rate),
				   limit.rate != LIMIT_OF_QUEUE);
	columns_set_if(&row, TENANT_LIMIT_PAUSED, BoolGetDatum(true), limit.paused);
	catalog_insert_as(STORE_TENANT_LIMIT, queue->transient, key_of(queue, tenant),
					  Min(row_id, -GetCurrentTimestamp()), &row);
}

static List *
read_all(const Destination *queue)
{
	if (!queue->has_tenant_limits)
		return NIL;
	return catalog_read_latest(STORE_TENANT_LIMIT, TENANT_LIMIT_QUEUE, queue->id.key,
							   queue->id.key);
}

List *
tenant_limit_list(const Destination *queue)
{
	List *rows = read_all(queue);
	ListCell *cell;

	foreach (cell, rows)
	{
		const Columns *row = &((CatalogRow *) lfirst(cell))->columns;
		TenantLimit *limit = palloc0(sizeof(TenantLimit));

		set_from_row(limit, row);
		limit->name = columns_pointer(row, TENANT_LIMIT_TENANT);
		lfirst(cell) = limit;
	}
	return rows;
}

void
tenant_limit_delete_all(const Destination *queue)
{
	catalog_delete_all(STORE_TENANT_LIMIT, read_all(queue));
}

void
tenant_limit_move_all(const Destination *queue)
{
	List *rows = read_all(queue);

	catalog_delete_all(STORE_TENANT_LIMIT, rows);
	foreach_ptr (CatalogRow, row, rows)
		catalog_insert_as(STORE_TENANT_LIMIT, queue->transient, catalog_int64(row, CATALOG_KEY),
						  catalog_int64(row, CATALOG_ROW_ID), &row->columns);
}
