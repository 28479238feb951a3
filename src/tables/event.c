/*
 * event.c
 *	  The rows that record what became of messages.
 *
 * A destination's events are its log.  The primary key (log, at, message_id) is the order in which
 * they are shown and deleted, and one more index finds those of a message.  An event is as durable
 * as its message.
 *
 * A cut is a row that makes all the earlier events of a log void, which is how a destination is
 * dropped without reading its history.  It is stored under the key after the log's, which no
 * destination can have.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"

#include "base/random.h"
#include "store/columns.h"
#include "tables/event.h"

enum
{
	COLUMN_LOG = 1,
	COLUMN_AT,
	COLUMN_MESSAGE_ID,
	COLUMN_SENT_AT,
	COLUMN_PRODUCER_TXID,
	COLUMN_DELIVER_AT,
	COLUMN_EXPIRES_AT,
	COLUMN_PID,
	COLUMN_DELIVERY_COUNT,
	COLUMN_PRIORITY,
	COLUMN_GROUP_SEQ,
	COLUMN_KIND,
	COLUMN_BODY_TYPE,
	COLUMN_PERSISTENT,
	COLUMN_ACTOR,
	COLUMN_DETAIL,
	COLUMN_USER_ID,
	COLUMN_APP_ID,
	COLUMN_SENT_TO,
	COLUMN_CORRELATION_ID,
	COLUMN_REPLY_TO,
	COLUMN_TYPE,
	COLUMN_GROUP_ID,
	COLUMN_PROPERTIES,
	COLUMN_BODY,
	COLUMN_BODY_BYTES,
	COLUMN_SENDER
};

static const IndexKey by_time = {3, {COLUMN_LOG, COLUMN_AT, COLUMN_MESSAGE_ID}};
static const IndexKey by_message = {2, {COLUMN_LOG, COLUMN_MESSAGE_ID}};

const char *
event_kind_name(EventKind kind)
{
	static const char *const names[] = {
		[EVENT_PUBLISHED] = "published", [EVENT_UNROUTED] = "published",
		[EVENT_WITHDRAWN] = "published", [EVENT_ACKNOWLEDGED] = "acknowledged",
		[EVENT_RELEASED] = "released",	 [EVENT_DEAD_LETTERED] = "dead_lettered",
		[EVENT_EXPIRED] = "expired",	 [EVENT_CANCELLED] = "cancelled",
		[EVENT_REPLACED] = "replaced",	 [EVENT_PURGED] = "purged",
		[EVENT_MOVED] = "moved",
	};

	return (size_t) kind < lengthof(names) ? names[kind] : NULL;
}

HeapTuple
event_form(Store *store, const Event *event)
{
	const Message *message = &event->message;
	Columns row;

	columns_set(&row, COLUMN_LOG, Int64GetDatum(event->log));
	columns_set(&row, COLUMN_AT, Int64GetDatum(event->at));
	columns_set(&row, COLUMN_MESSAGE_ID, Int64GetDatum(message->position.id));
	columns_set(&row, COLUMN_SENT_AT, Int64GetDatum(message->sent_at));
	columns_set(&row, COLUMN_PRODUCER_TXID, Int64GetDatum(message->producer_txid));
	columns_set_if(&row, COLUMN_DELIVER_AT, Int64GetDatum(message->deliver_at),
				   message->deliver_at != message->sent_at);
	columns_set_if(&row, COLUMN_EXPIRES_AT, Int64GetDatum(message->expires_at),
				   message->expires_at != TIME_NEVER);
	columns_set(&row, COLUMN_PID, Int32GetDatum(event->pid));
	columns_set(&row, COLUMN_DELIVERY_COUNT, Int32GetDatum(message->delivery.count));
	columns_set(&row, COLUMN_PRIORITY, Int32GetDatum(MAX_PRIORITY - message->position.rank));
	columns_set(&row, COLUMN_GROUP_SEQ, Int32GetDatum(message->group_seq));
	columns_set(&row, COLUMN_KIND, CharGetDatum((char) event->kind));
	columns_set(&row, COLUMN_BODY_TYPE, CharGetDatum((char) message->body_type));
	columns_set(&row, COLUMN_PERSISTENT, BoolGetDatum(message->persistent));
	columns_set_pointer(&row, COLUMN_ACTOR, event->actor);
	columns_set_pointer(&row, COLUMN_DETAIL, event->detail);
	columns_set_if(&row, COLUMN_SENDER, ObjectIdGetDatum(message->sender),
				   OidIsValid(message->sender));
	columns_set_pointer(&row, COLUMN_USER_ID, message->user_id);
	columns_set_pointer(&row, COLUMN_APP_ID, message->app_id);
	columns_set_pointer(&row, COLUMN_SENT_TO, message->sent_to);
	columns_set_pointer(&row, COLUMN_CORRELATION_ID, message->correlation_id);
	columns_set_pointer(&row, COLUMN_REPLY_TO, message->reply_to);
	columns_set_pointer(&row, COLUMN_TYPE, message->type);
	columns_set_pointer(&row, COLUMN_GROUP_ID, message->group_id);
	columns_set_pointer(&row, COLUMN_PROPERTIES, message->properties);
	columns_set_pointer(&row, COLUMN_BODY, message->body);
	columns_set_pointer(&row, COLUMN_BODY_BYTES, message->body_bytes);
	return columns_form(&row, store->rel->rd_att);
}

void
event_read(Row *row, Event *event)
{
	Message *message = &event->message;
	Columns columns;
	const Datum *values = columns.values;

	columns_deform(&columns, &row->tuple, row->store->rel->rd_att);
	*event = (Event){.log = DatumGetInt64(values[COLUMN_LOG]),
					 .at = DatumGetInt64(values[COLUMN_AT]),
					 .kind = (EventKind) DatumGetChar(values[COLUMN_KIND]),
					 .pid = DatumGetInt32(values[COLUMN_PID])};
	message->queue = event->log;
	message->sent_at = DatumGetInt64(values[COLUMN_SENT_AT]);
	message->producer_txid = DatumGetInt64(values[COLUMN_PRODUCER_TXID]);
	message->deliver_at = columns_int64_or(&columns, COLUMN_DELIVER_AT, message->sent_at);
	message->expires_at = columns_int64_or(&columns, COLUMN_EXPIRES_AT, TIME_NEVER);
	message->position = (Position){MAX_PRIORITY - DatumGetInt32(values[COLUMN_PRIORITY]),
								   Max(message->sent_at, message->deliver_at),
								   DatumGetInt64(values[COLUMN_MESSAGE_ID])};
	message->delivery.count = DatumGetInt32(values[COLUMN_DELIVERY_COUNT]);
	message->group_seq = DatumGetInt32(values[COLUMN_GROUP_SEQ]);
	message->body_type = (BodyType) DatumGetChar(values[COLUMN_BODY_TYPE]);
	message->persistent = DatumGetBool(values[COLUMN_PERSISTENT]);
	event->actor = columns_pointer(&columns, COLUMN_ACTOR);
	event->detail = columns_pointer(&columns, COLUMN_DETAIL);
	message->sender =
		columns.nulls[COLUMN_SENDER] ? InvalidOid : DatumGetObjectId(columns.values[COLUMN_SENDER]);
	message->user_id = columns_pointer(&columns, COLUMN_USER_ID);
	message->app_id = columns_pointer(&columns, COLUMN_APP_ID);
	message->sent_to = columns_pointer(&columns, COLUMN_SENT_TO);
	message->correlation_id = columns_pointer(&columns, COLUMN_CORRELATION_ID);
	message->reply_to = columns_pointer(&columns, COLUMN_REPLY_TO);
	message->type = columns_pointer(&columns, COLUMN_TYPE);
	message->group_id = columns_pointer(&columns, COLUMN_GROUP_ID);
	message->properties = columns_pointer(&columns, COLUMN_PROPERTIES);
	message->body = columns_pointer(&columns, COLUMN_BODY);
	message->body_bytes = columns_pointer(&columns, COLUMN_BODY_BYTES);
}

void
event_cursor_open(EventCursor *cursor, Store *store, QueueKey log, TimestampTz first,
				  TimestampTz last, ScanDirection direction, Snapshot snapshot)
{
	int64 from[] = {log, first, PG_INT64_MIN};
	int64 to[] = {log, last, PG_INT64_MAX};

	cursor_open(&cursor->cursor, store, &by_time, snapshot);
	cursor->cursor.direction = direction;
	cursor_seek(&cursor->cursor, from, to);
}

void
event_cursor_open_message(EventCursor *cursor, Store *store, QueueKey log, int64 id,
						  Snapshot snapshot)
{
	int64 key[] = {log, id};

	cursor_open(&cursor->cursor, store, &by_message, snapshot);
	cursor_seek(&cursor->cursor, key, key);
}

Event *
event_cursor_next(EventCursor *cursor)
{
	Row *row;

	while ((row = cursor_next(&cursor->cursor)) != NULL)
		if (row->visible)
		{
			event_read(row, &cursor->event);
			return &cursor->event;
		}
	return NULL;
}

void
event_cursor_close(EventCursor *cursor)
{
	cursor_close(&cursor->cursor);
}

List *
event_list_writers(QueueKey log, TimestampTz first)
{
	TablePair tables = table_pair_open(STORE_EVENT, AccessShareLock);
	List *writers = NIL;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		EventCursor events;
		const Row *row;

		event_cursor_open(&events, table_pair_get(&tables, unlogged), log, first, TIME_NEVER,
						  ForwardScanDirection, NULL);
		while ((row = cursor_next(&events.cursor)) != NULL)
			if (row_is_inserted_by_other(row) &&
				(writers == NIL || llast_oid(writers) != row->inserter))
				writers = lappend_oid(writers, row->inserter);
		event_cursor_close(&events);
	}
	table_pair_close(&tables);
	return writers;
}

bool
event_delete(Store *store, QueueKey log, TimestampTz *first, TimestampTz last, Snapshot snapshot,
			 int64 *budget)
{
	EventCursor events;
	Cursor *cursor = &events.cursor;

	event_cursor_open(&events, store, log, *first, last, ForwardScanDirection, snapshot);
	cursor->row.prefix[COLUMN_AT - 1] = *first;
	while (*budget > 0 && cursor_next_entry(cursor))
	{
		Row *row = cursor_fetch(cursor);

		if (row != NULL && row->visible && !row->gone && !TransactionIdIsValid(row->locker))
			store_delete(store, &row->tuple.t_self);
		--*budget;
	}

	/* A deleted row that an old snapshot keeps has left its prefix too. */
	*first = cursor->row.prefix[COLUMN_AT - 1];
	event_cursor_close(&events);
	return *budget > 0;
}

bool
event_next_log(TablePair *tables, QueueKey *log)
{
	QueueKey found = PG_INT64_MAX;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Cursor cursor;
		const int64 *key;

		cursor_open(&cursor, table_pair_get(tables, unlogged), &by_time, NULL);
		cursor_seek_keys(&cursor, 1, log, &found);
		if ((key = cursor_next_key(&cursor)) != NULL)
			found = key[COLUMN_LOG - 1] & ~QUEUE_KEY_RANK_BITS;
		cursor_close(&cursor);
	}
	*log = found;
	return found != PG_INT64_MAX;
}

void
event_cut(QueueKey log, bool unlogged, TimestampTz time)
{
	TablePair tables = table_pair_open(STORE_EVENT, RowExclusiveLock);
	QueueKey next = log;

	if (event_next_log(&tables, &next) && next == log)
	{
		Store *store = table_pair_get(&tables, unlogged);
		Event cut = {.log = event_cuts_of(log), .at = time, .kind = EVENT_CUT};
		HeapTuple tuple;

		/* Two cuts can be at one time, and still need different keys. */
		cut.message = (Message){.position.id = random_token(), .body_type = BODY_NONE};
		tuple = event_form(store, &cut);
		store_insert(store, &tuple, 1);
		CommandCounterIncrement();
	}
	table_pair_close(&tables);
}

TimestampTz
event_last_cut(TablePair *tables, QueueKey log, Snapshot snapshot)
{
	TimestampTz last = TIME_PAST;

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_EVENT, unlogged); unlogged++)
	{
		EventCursor cursor;

		event_cursor_open(&cursor, table_pair_get(tables, unlogged), event_cuts_of(log), last,
						  TIME_NEVER, BackwardScanDirection, snapshot);
		if (event_cursor_next(&cursor) != NULL)
			last = cursor.event.at;
		event_cursor_close(&cursor);
	}
	return last;
}
