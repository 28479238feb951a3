/*
 * dedupe.c
 *	  The rows that remember which dedupe keys have been sent.
 *
 * A key is as durable as its message, so that a non-persistent message that was lost in a crash
 * can be sent again.  Senders only add rows; maintenance deletes the old ones.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/digest.h"
#include "base/duration.h"
#include "store/catalog.h"
#include "store/dedupe.h"
#include "store/locks.h"

/* Held while rows are chosen for deletion, so that no two transactions choose the same one. */
#define CLEANER_KEY 1

static List *
read_live_rows(const Destination *destination, int64 digest, const char *key, TimestampTz now)
{
	List *rows = catalog_read_for_change(STORE_DEDUPE, digest);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		TimestampTz sent_at = catalog_int64(row, DEDUPE_SENT_AT);

		if (catalog_int64(row, DEDUPE_QUEUE) != destination->id.key ||
			catalog_int64(row, DEDUPE_EXPIRES_AT) <= now ||
			duration_add(sent_at, destination->dedupe_window_ms) <= now ||
			strcmp(catalog_string(row, DEDUPE_TEXT), key) != 0)
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

int64
dedupe_enter(const Destination *destination, const char *key, int64 message_id, bool unlogged,
			 TimestampTz now)
{
	int64 digest = digest_string(destination->id.key, key);
	TransactionId sender;
	Columns columns;
	List *rows;

	for (;;)
	{
		lock_briefly(LOCK_CATALOG_KEY, digest);
		rows = read_live_rows(destination, digest, key, now);
		sender = catalog_changer(rows);
		if (!TransactionIdIsValid(sender))
			break;
		lock_release(LOCK_CATALOG_KEY, digest);
		lock_wait_for_transaction(sender);
	}

	if (rows == NIL)
	{
		columns_set(&columns, DEDUPE_QUEUE, Int64GetDatum(destination->id.key));
		columns_set(&columns, DEDUPE_MESSAGE_ID, Int64GetDatum(message_id));
		columns_set(&columns, DEDUPE_SENT_AT, Int64GetDatum(now));
		columns_set(&columns, DEDUPE_EXPIRES_AT,
					Int64GetDatum(duration_add(now, destination->dedupe_window_ms)));
		catalog_set_string(&columns, DEDUPE_TEXT, key);
		catalog_insert(STORE_DEDUPE, unlogged, digest, &columns);
	}
	lock_release(LOCK_CATALOG_KEY, digest);
	return rows == NIL ? message_id : catalog_int64(linitial(rows), DEDUPE_MESSAGE_ID);
}

static TimestampTz
sent_at_of(Row *row)
{
	bool is_null;

	return DatumGetTimestampTz(
		heap_getattr(&row->tuple, DEDUPE_SENT_AT, row->store->rel->rd_att, &is_null));
}

/* Unless "sent_at" is NULL, only rows with that time count. */
static int64
delete_range(AttrNumber column, int64 first, int64 last, const TimestampTz *sent_at, int64 limit)
{
	IndexKey key = {1, {column}};
	Twins twins = twins_open(STORE_DEDUPE, RowExclusiveLock);
	int64 deleted = 0;

	lock_briefly(LOCK_CATALOG_KEY, CLEANER_KEY);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Cursor cursor;
		Row *row;

		cursor_open(&cursor, twins_get(&twins, unlogged), &key, NULL);
		cursor_seek(&cursor, &first, &last);
		while (deleted < limit && (row = cursor_next(&cursor)) != NULL)
			if (row->visible && !TransactionIdIsValid(row->locker) &&
				(sent_at == NULL || sent_at_of(row) == *sent_at))
			{
				store_delete(row->store, &row->tuple.t_self);
				deleted++;
			}
		cursor_close(&cursor);
	}
	lock_release(LOCK_CATALOG_KEY, CLEANER_KEY);
	twins_close(&twins);
	return deleted;
}

int64
dedupe_delete_expired(TimestampTz now, int64 limit)
{
	return delete_range(DEDUPE_EXPIRES_AT, TIME_PAST, now, NULL, limit);
}

int64
dedupe_delete_destination(QueueKey queue)
{
	return delete_range(DEDUPE_QUEUE, queue, queue, NULL, PG_INT64_MAX);
}

/*
 * A sender of the same key that comes meanwhile sees the row being deleted, and waits for the
 * outcome.  The time tells two messages apart even if the sequence was set back by mistake.
 */
void
dedupe_forget_message(int64 message_id, TimestampTz sent_at)
{
	delete_range(DEDUPE_MESSAGE_ID, message_id, message_id, &sent_at, PG_INT64_MAX);
}
