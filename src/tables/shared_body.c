/*
 * shared_body.c
 *	  The rows that hold a published body once for all its copies.
 *
 * A body is found by its message's id and time of sending, which every copy keeps wherever it is
 * moved.  The time tells two messages apart even if the sequence was set back by mistake.  An
 * amended body has the time of the amendment instead, since other copies may keep the old one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_publication.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/errors.h"
#include "store/catalog.h"
#include "store/page_log.h"
#include "tables/shared_body.h"

static const IndexKey by_message = {2, {STORED_BODY_ID, STORED_BODY_SENT_AT}};

static TimestampTz
time_of(const Message *message)
{
	return message->amended_at != 0 ? message->amended_at : message->sent_at;
}

/* NULL if there is none.  The caller closes the cursor. */
static Row *
find_body(Cursor *cursor, TablePair *tables, int64 id, TimestampTz time)
{
	int64 key[] = {id, time};

	cursor_open(cursor, table_pair_get(tables, false), &by_message, SnapshotAny);
	cursor_seek(cursor, key, key);
	return cursor_next(cursor);
}

static bool
is_restored(const Row *row)
{
	return row->prefix[STORED_BODY_INSERTER - 1] != HeapTupleHeaderGetRawXmin(row->tuple.t_data);
}

/* A body is deleted after its copies, so it is there for as long as any snapshot sees one. */
Size
shared_body_fetch(Message *message, Size limit)
{
	TablePair tables = table_pair_open(STORE_BODY, AccessShareLock);
	Columns columns;
	Cursor cursor;
	Row *row;
	Size size;

	row = find_body(&cursor, &tables, message->position.id, time_of(message));
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("the body of message %lld is missing", (long long) message->position.id),
				errhint("Restore the table jmsq.stored_body too."));
	columns_deform(&columns, &row->tuple, row->store->rel->rd_att);
	message->body = columns_pointer(&columns, STORED_BODY_TEXT);
	message->body_bytes = columns_pointer(&columns, STORED_BODY_BYTES);
	size = message_copy_body(message, limit);
	cursor_close(&cursor);
	table_pair_close(&tables);
	return size;
}

/* In place, so that consumers of its other copies wait for nobody. */
void
shared_body_adopt(const MessageRow *copy)
{
	TablePair tables = table_pair_open(STORE_BODY, RowExclusiveLock);
	Cursor cursor;
	Row *row = find_body(&cursor, &tables, copy->position.id, message_body_time(copy));

	if (row != NULL && is_restored(row))
	{
		int64 *columns = (int64 *) GETSTRUCT(&row->tuple);
		PageLog log;

		LockBuffer(row->buffer, BUFFER_LOCK_EXCLUSIVE);
		page_log_start(&log, row->store->rel, row->buffer);
		columns[STORED_BODY_INSERTER - 1] = HeapTupleHeaderGetRawXmin(row->tuple.t_data);
		page_log_note(&log, &columns[STORED_BODY_INSERTER - 1], sizeof(int64));
		page_log_finish(&log);
		LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	}
	cursor_close(&cursor);
	table_pair_close(&tables);
}

bool
shared_body_exists(const Message *message)
{
	TablePair tables = table_pair_open(STORE_BODY, AccessShareLock);
	Cursor cursor;
	bool exists = find_body(&cursor, &tables, message->position.id, message->sent_at) != NULL;

	cursor_close(&cursor);
	table_pair_close(&tables);
	return exists;
}

bool
shared_body_is_possible(Store *messages)
{
	PublicationDesc publications;

	RelationBuildPublicationDesc(messages->rel, &publications);
	return !publications.pubactions.pubinsert;
}

void
shared_body_insert(const Message *message)
{
	TablePair tables = table_pair_open(STORE_BODY, RowExclusiveLock);
	Columns row;

	columns_set(&row, STORED_BODY_ID, Int64GetDatum(message->position.id));
	columns_set(&row, STORED_BODY_SENT_AT, Int64GetDatum(time_of(message)));
	columns_set(&row, STORED_BODY_INSERTER, Int64GetDatum(GetCurrentTransactionId()));
	columns_set_pointer(&row, STORED_BODY_TEXT, message->body);
	columns_set_pointer(&row, STORED_BODY_BYTES, message->body_bytes);
	catalog_write_row(table_pair_get(&tables, false), &row);
	table_pair_close(&tables);
}

int64
shared_body_sweep(int64 first, int64 last, Snapshot snapshot, int64 *budget, OrphanTest is_orphan,
				  void *argument)
{
	int64 from[] = {first, PG_INT64_MIN};
	int64 to[] = {last, PG_INT64_MAX};
	TablePair tables = table_pair_open(STORE_BODY, RowExclusiveLock);
	int64 next = last + 1;
	Cursor cursor;
	Row *row;

	cursor_open(&cursor, table_pair_get(&tables, false), &by_message, snapshot);
	cursor_seek(&cursor, from, to);
	while ((row = cursor_next(&cursor)) != NULL)
	{
		SharedBody body = {row->prefix[STORED_BODY_ID - 1], row->prefix[STORED_BODY_SENT_AT - 1],
						   is_restored(row), !row->visible || TransactionIdIsValid(row->locker)};

		if ((*budget)-- <= 0 && body.id > first)
		{
			next = body.id;
			break;
		}
		if (!row->gone && is_orphan(argument, &body))
			store_delete(row->store, &row->tuple.t_self);
	}
	cursor_close(&cursor);
	table_pair_close(&tables);
	return next;
}
