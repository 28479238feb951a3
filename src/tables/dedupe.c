/*
 * dedupe.c
 *	  The rows that remember which dedupe keys have been sent.
 *
 * A key is as durable as its message, so that a non-persistent message that was lost in a crash
 * can be sent again.  Senders only add rows; maintenance deletes the old ones.
 *
 * An old snapshot keeps every row that a key has had.  A row id is therefore not random here: it is
 * at least first_row_id() of the row's expiry, and a lookup starts after the expired rows.  Those
 * ids are negative, so the random ones in rows that release 1.0 stored lie beyond the start.
 */
#include "postgres.h"

#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "base/digest.h"
#include "base/duration.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/dedupe.h"

/* Held while rows are chosen for deletion, so that no two transactions choose the same one. */
#define CLEANER_KEY 1

static int64
first_row_id(TimestampTz expires_at)
{
	return PG_INT64_MIN + Min(Max(expires_at, 0), PG_INT64_MAX / 2);
}

/* Two rows can expire together if the window was changed between them.  The row ids rise. */
static int64
free_row_id(List *unexpired, TimestampTz expires_at, bool unlogged)
{
	int64 row_id = first_row_id(expires_at);

	foreach_ptr (const CatalogRow, row, unexpired)
		row_id += row->unlogged == unlogged && catalog_int64(row, CATALOG_ROW_ID) == row_id;
	return row_id;
}

static List *
live_rows(List *unexpired, const Destination *destination, const char *key, TimestampTz now)
{
	List *rows = NIL;

	foreach_ptr (CatalogRow, row, unexpired)
		if (catalog_int64(row, DEDUPE_QUEUE) == destination->id.key &&
			catalog_int64(row, DEDUPE_EXPIRES_AT) > now &&
			duration_add(catalog_int64(row, DEDUPE_SENT_AT), destination->dedupe_window_ms) > now &&
			strcmp(catalog_string(row, DEDUPE_TEXT), key) == 0)
			rows = lappend(rows, row);
	return rows;
}

/* The caller has the brief lock of the key's digest. */
static void
insert_row(const Destination *destination, const char *key, int64 message_id, bool unlogged,
		   TimestampTz now, List *unexpired)
{
	TimestampTz expires_at = duration_add(now, destination->dedupe_window_ms);
	Columns columns;

	columns_set(&columns, DEDUPE_QUEUE, Int64GetDatum(destination->id.key));
	columns_set(&columns, DEDUPE_MESSAGE_ID, Int64GetDatum(message_id));
	columns_set(&columns, DEDUPE_SENT_AT, Int64GetDatum(now));
	columns_set(&columns, DEDUPE_EXPIRES_AT, Int64GetDatum(expires_at));
	catalog_set_string(&columns, DEDUPE_TEXT, key);
	catalog_insert_as(STORE_DEDUPE, unlogged, digest_string(destination->id.key, key),
					  free_row_id(unexpired, expires_at, unlogged), &columns);
}

int64
dedupe_enter(const Destination *destination, const char *key, int64 message_id, bool unlogged,
			 TimestampTz now)
{
	int64 digest = digest_string(destination->id.key, key);
	TransactionId sender;
	List *unexpired;
	List *rows;

	for (;;)
	{
		lock_briefly(LOCK_CATALOG_KEY, digest);
		unexpired = catalog_read_from(STORE_DEDUPE, digest, first_row_id(now));
		rows = live_rows(unexpired, destination, key, now);
		sender = catalog_changer(rows);
		if (!TransactionIdIsValid(sender))
			break;
		lock_release(LOCK_CATALOG_KEY, digest);
		lock_wait_for_transaction(sender);
	}

	if (rows == NIL)
		insert_row(destination, key, message_id, unlogged, now, unexpired);
	lock_release(LOCK_CATALOG_KEY, digest);
	return rows == NIL ? 0 : catalog_int64(linitial(rows), DEDUPE_MESSAGE_ID);
}

/* Unless "sent_at" is NULL, only rows with that time count. */
static int64
delete_range(AttrNumber column, int64 first, int64 last, const TimestampTz *sent_at, int64 limit)
{
	IndexKey key = {1, {column}};
	TablePair pair = table_pair_open(STORE_DEDUPE, RowExclusiveLock);
	int64 deleted = 0;

	lock_briefly(LOCK_CATALOG_KEY, CLEANER_KEY);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Cursor cursor;
		Row *row;

		cursor_open(&cursor, table_pair_get(&pair, unlogged), &key, NULL);
		cursor_seek(&cursor, &first, &last);
		while (deleted < limit && (row = cursor_next(&cursor)) != NULL)
			if (row->visible && !TransactionIdIsValid(row->locker) &&
				(sent_at == NULL || row->prefix[DEDUPE_SENT_AT - 1] == *sent_at))
			{
				store_delete(row->store, &row->tuple.t_self);
				deleted++;
			}
		cursor_close(&cursor);
	}
	lock_release(LOCK_CATALOG_KEY, CLEANER_KEY);
	table_pair_close(&pair);
	return deleted;
}

int64
dedupe_delete_expired(TimestampTz now, int64 limit)
{
	return delete_range(DEDUPE_EXPIRES_AT, TIME_PAST, now, NULL, limit);
}

void
dedupe_delete_destination(QueueKey queue)
{
	delete_range(DEDUPE_QUEUE, queue, queue, NULL, PG_INT64_MAX);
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

/* The new row comes first, so that another sender of the key always finds one to wait for. */
void
dedupe_renumber(const Destination *destination, const char *key, int64 old_id, int64 new_id,
				bool unlogged, TimestampTz now)
{
	int64 digest = digest_string(destination->id.key, key);

	lock_briefly(LOCK_CATALOG_KEY, digest);
	insert_row(destination, key, new_id, unlogged, now,
			   catalog_read_from(STORE_DEDUPE, digest, first_row_id(now)));
	lock_release(LOCK_CATALOG_KEY, digest);
	dedupe_forget_message(old_id, now);
}
