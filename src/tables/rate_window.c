/*
 * rate_window.c
 *	  The rows that say when a queue or a tenant with a rate has lately delivered.
 *
 * A delivery counts against a rate whatever becomes of its transaction, and after a restart too. So
 * a window is overwritten in place, like a message's delivery state, and its first such write also
 * freezes the row.  From then on it exists for everybody, even if its inserter aborts.  That comes
 * after the index entry is made, so an error or a crash in between leaves only a dead row.
 *
 * Each new row deletes a few idle ones, which keeps the table in proportion to the tenants that
 * have been served lately.  Nobody waits for such a delete: the row is taken for gone, and its
 * tenant gets another if it needs one.  If the delete is rolled back, the newer row hides it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "store/catalog.h"
#include "store/page_log.h"
#include "tables/rate_window.h"

#define ROWS_SWEPT 4

/* A row's data, which is too short to be toasted. */
typedef struct WindowRow
{
	int64 queue;
	int64 tenant;
	int64 row_id; /* lower for a newer row */
	char bursts[VARHDRSZ + sizeof(RateWindow)];
} WindowRow;

static const IndexKey by_tenant = {3, {RATE_WINDOW_QUEUE, RATE_WINDOW_TENANT, RATE_WINDOW_ROW_ID}};

static void
open_cursor(Cursor *cursor, Store *store, QueueKey queue, TenantKey first, TenantKey last)
{
	int64 from[] = {queue, first, PG_INT64_MIN};
	int64 to[] = {queue, last, PG_INT64_MAX};

	cursor_open(cursor, store, &by_tenant, NULL);
	cursor_seek(cursor, from, to);
}

/* Where the window is in the row's page. */
static char *
window_in(const Row *row)
{
	return ((WindowRow *) GETSTRUCT(&row->tuple))->bursts + VARHDRSZ;
}

/* The length keeps a write within a row that SQL has inserted. */
static Row *
next_row(Cursor *cursor)
{
	Row *row;

	while ((row = cursor_next(cursor)) != NULL)
		if (row->visible && !TransactionIdIsValid(row->locker) &&
			(char *) row->tuple.t_data + row->tuple.t_len == window_in(row) + sizeof(RateWindow))
			break;
	return row;
}

static void
copy_window(const Row *row, RateWindow *window)
{
	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	memcpy(window, window_in(row), sizeof(RateWindow));
	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
}

void
rate_window_write(Store *store, QueueKey queue, TenantKey tenant, const RateWindow *window)
{
	Cursor cursor;
	Row *row;

	open_cursor(&cursor, store, queue, tenant, tenant);
	if ((row = next_row(&cursor)) != NULL)
	{
		HeapTupleHeader header = row->tuple.t_data;
		char *place = window_in(row);
		PageLog log;

		LockBuffer(row->buffer, BUFFER_LOCK_EXCLUSIVE);
		page_log_start(&log, store->rel, row->buffer);
		HeapTupleHeaderSetXminFrozen(header);
		page_log_note(&log, &header->t_infomask, sizeof(header->t_infomask));
		memcpy(place, window, sizeof(RateWindow));
		page_log_note(&log, place, sizeof(RateWindow));
		page_log_finish(&log);
		LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	}
	cursor_close(&cursor);
}

/* Looks at so many rows, from a tenant's on. */
static void
sweep(Store *store, QueueKey queue, TenantKey first, int64 rows, TimestampTz idle)
{
	RateWindow window;
	Cursor cursor;
	Row *row;

	open_cursor(&cursor, store, queue, first, PG_INT64_MAX);
	while (rows-- > 0 && (row = next_row(&cursor)) != NULL)
	{
		copy_window(row, &window);
		if (window.times[RATE_BURSTS - 1] <= idle)
			store_delete(store, &row->tuple.t_self);
	}
	cursor_close(&cursor);
}

static void
insert_row(Store *store, QueueKey queue, TenantKey tenant)
{
	bytea *bursts = palloc0(VARHDRSZ + sizeof(RateWindow));
	Columns row;

	SET_VARSIZE(bursts, VARHDRSZ + sizeof(RateWindow));
	columns_set(&row, RATE_WINDOW_QUEUE, Int64GetDatum(queue));
	columns_set(&row, RATE_WINDOW_TENANT, Int64GetDatum(tenant));
	columns_set(&row, RATE_WINDOW_ROW_ID, Int64GetDatum(-GetCurrentTimestamp()));
	columns_set_pointer(&row, RATE_WINDOW_BURSTS, bursts);
	catalog_write_row(store, &row);
	pfree(bursts);
}

void
rate_window_read(Store *store, QueueKey queue, TenantKey tenant, TimestampTz idle,
				 RateWindow *window)
{
	Cursor cursor;
	Row *row;

	*window = (RateWindow){0};
	open_cursor(&cursor, store, queue, tenant, tenant);
	if ((row = next_row(&cursor)) != NULL)
		copy_window(row, window);
	cursor_close(&cursor);

	if (row == NULL && store->mode == RowExclusiveLock)
	{
		sweep(store, queue, tenant, ROWS_SWEPT, idle);
		insert_row(store, queue, tenant);
		rate_window_write(store, queue, tenant, window);
	}
}

void
rate_window_delete_all(QueueKey queue)
{
	TablePair table = table_pair_open(STORE_RATE_WINDOW, RowExclusiveLock);

	for (int unlogged = 0; unlogged < 2; unlogged++)
		sweep(table_pair_get(&table, unlogged), queue, TENANT_UNTAGGED, PG_INT64_MAX, TIME_NEVER);
	table_pair_close(&table);
}
