/*
 * message.c
 *	  The rows that hold messages, and the orders in which they can be read.
 *
 * The primary key is (lane, due, id).  A lane is a queue's key plus a rank, so one queue's rows
 * are adjacent and in delivery order, and each priority's delayed rows come after its due ones.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/digest.h"
#include "store/columns.h"
#include "tables/message.h"
#include "tables/shared_body.h"

/* A few leaf pages.  The entries may all be one tenant's, which a new descent skips. */
#define MAX_PASSED_ENTRIES 512

static const IndexKey by_position = {3, {MESSAGE_LANE, MESSAGE_DUE, MESSAGE_ID}};
static const IndexKey by_correlation = {
	4, {MESSAGE_CORRELATION_KEY, MESSAGE_LANE, MESSAGE_DUE, MESSAGE_ID}};
static const IndexKey by_group = {2, {MESSAGE_GROUP_KEY, MESSAGE_ID}};
static const IndexKey by_tenant = {4, {MESSAGE_LANE, MESSAGE_TENANT_KEY, MESSAGE_DUE, MESSAGE_ID}};
static const IndexKey by_id = {2, {MESSAGE_ID, MESSAGE_LANE}};
static const IndexKey by_last_value = {2, {MESSAGE_LAST_VALUE_KEY, MESSAGE_ID}};
static const IndexKey by_expiry = {1, {MESSAGE_EXPIRES_AT}};

int64
message_header_key(QueueKey queue, const char *data, int length)
{
	int64 key = digest_text(queue, data, length);

	return key == 0 ? 1 : key;
}

static int64
header_key(QueueKey queue, text *header)
{
	if (header == NULL)
		return 0;
	header = pg_detoast_datum_packed(header);
	return message_header_key(queue, VARDATA_ANY(header), (int) VARSIZE_ANY_EXHDR(header));
}

int64
message_group(const Message *message)
{
	return header_key(message->queue, message->group_id);
}

HeapTuple
message_form(Store *store, const Message *message)
{
	const Delivery *delivery = &message->delivery;
	Hold lapsed_hold = message->keeps_receipt ? delivery->hold : HOLD_NONE;
	int64 group = message_group(message);
	int64 correlation = header_key(message->queue, message->correlation_id);
	Columns row;

	columns_set(&row, MESSAGE_LANE, Int64GetDatum(message->queue + message->position.rank));
	columns_set(&row, MESSAGE_DUE, Int64GetDatum(message->position.due));
	columns_set(&row, MESSAGE_ID, Int64GetDatum(message->position.id));

	/* A new row has a history at most: nobody holds it. */
	columns_set(&row, MESSAGE_TOKEN, Int64GetDatum(message->keeps_receipt ? delivery->token : 0));
	columns_set(&row, MESSAGE_HOLD, Int64GetDatum(lapsed_hold));
	columns_set(&row, MESSAGE_PRIOR_HOLD, Int64GetDatum(lapsed_hold));
	columns_set(&row, MESSAGE_RETRY_AT, Int64GetDatum(0));
	columns_set(&row, MESSAGE_RECEIVED_AT, Int64GetDatum(delivery->received_at));
	columns_set(&row, MESSAGE_DELIVERY_COUNT, Int32GetDatum(delivery->count));
	columns_set(&row, MESSAGE_HOLDER_PID, Int32GetDatum(0));
	columns_set(&row, MESSAGE_WRITER, Int64GetDatum(0));

	columns_set(&row, MESSAGE_SENT_AT, Int64GetDatum(message->sent_at));
	columns_set(&row, MESSAGE_PRODUCER_TXID, Int64GetDatum(message->producer_txid));
	columns_set_if(&row, MESSAGE_EXPIRES_AT, Int64GetDatum(message->expires_at),
				   message->expires_at != TIME_NEVER);
	columns_set_if(&row, MESSAGE_GROUP_KEY, Int64GetDatum(group), group != 0);
	columns_set_if(&row, MESSAGE_CORRELATION_KEY, Int64GetDatum(correlation), correlation != 0);
	columns_set_if(&row, MESSAGE_DELIVER_AT, Int64GetDatum(message->deliver_at),
				   message->deliver_at != message->sent_at);
	columns_set_if(&row, MESSAGE_GROUP_SEQ, Int32GetDatum(message->group_seq),
				   message->group_seq != 0);
	columns_set(&row, MESSAGE_BODY_TYPE, CharGetDatum((char) message->body_type));
	columns_set(&row, MESSAGE_PERSISTENT, BoolGetDatum(message->persistent));
	columns_set(&row, MESSAGE_DEAD_LETTER, BoolGetDatum(message->dead_letter));
	columns_set_if(&row, MESSAGE_SENDER, ObjectIdGetDatum(message->sender),
				   OidIsValid(message->sender));
	columns_set_pointer(&row, MESSAGE_USER_ID, message->user_id);
	columns_set_pointer(&row, MESSAGE_APP_ID, message->app_id);
	columns_set_pointer(&row, MESSAGE_SENT_TO, message->sent_to);
	columns_set_pointer(&row, MESSAGE_CORRELATION_ID, message->correlation_id);
	columns_set_pointer(&row, MESSAGE_REPLY_TO, message->reply_to);
	columns_set_pointer(&row, MESSAGE_TYPE, message->type);
	columns_set_pointer(&row, MESSAGE_GROUP_ID, message->group_id);
	columns_set_pointer(&row, MESSAGE_PROPERTIES, message->properties);
	columns_set_pointer(&row, MESSAGE_BODY, message->shares_body ? NULL : message->body);
	columns_set_pointer(&row, MESSAGE_BODY_BYTES,
						message->shares_body ? NULL : message->body_bytes);
	columns_set_if(&row, MESSAGE_TENANT_KEY, Int64GetDatum(message->tenant_key),
				   message->tenant_key != 0);
	columns_set_if(&row, MESSAGE_LAST_VALUE_KEY, Int64GetDatum(message->last_value_key),
				   message->last_value_key != 0);
	columns_set_if(&row, MESSAGE_SHARES_BODY, BoolGetDatum(true), message->shares_body);
	columns_set_pointer(&row, MESSAGE_TENANT, message->tenant);
	columns_set_if(&row, MESSAGE_AMENDED_AT, Int64GetDatum(message->amended_at),
				   message->shares_body && message->amended_at != 0);
	columns_set_if(&row, MESSAGE_BARRIER, Int64GetDatum(message->barrier), message->barrier != 0);

	return columns_form(&row, store->rel->rd_att);
}

/* The row may be older than the column. */
static inline int64
int64_column_or(Row *row, AttrNumber column, int64 otherwise)
{
	bool is_null = column > HeapTupleHeaderGetNatts(row->tuple.t_data);
	Datum value = is_null ? 0 : fastgetattr(&row->tuple, column, row->store->rel->rd_att, &is_null);

	return is_null ? otherwise : DatumGetInt64(value);
}

void
message_peek(MessageRow *message, Row *row)
{
	int64 lane = row->prefix[MESSAGE_LANE - 1];

	message->row = row;
	message->queue = lane & ~QUEUE_KEY_RANK_BITS;
	message->position = (Position){(int) (lane & QUEUE_KEY_RANK_BITS), row->prefix[MESSAGE_DUE - 1],
								   row->prefix[MESSAGE_ID - 1]};
	message->delivery = delivery_read(row);
	message->expires_at = int64_column_or(row, MESSAGE_EXPIRES_AT, TIME_NEVER);
	message->group = int64_column_or(row, MESSAGE_GROUP_KEY, 0);
	message->tenant_key = int64_column_or(row, MESSAGE_TENANT_KEY, 0);
	message->last_value_key = int64_column_or(row, MESSAGE_LAST_VALUE_KEY, 0);
}

bool
message_is_dead_letter(const MessageRow *message)
{
	Row *row = message->row;
	bool is_null;

	return DatumGetBool(
		heap_getattr(&row->tuple, MESSAGE_DEAD_LETTER, row->store->rel->rd_att, &is_null));
}

bool
message_is_as_sent(const MessageRow *message)
{
	return (TransactionId) int64_column_or(message->row, MESSAGE_PRODUCER_TXID, 0) ==
		   HeapTupleHeaderGetRawXmin(message->row->tuple.t_data);
}

bool
message_shares_body(const MessageRow *message)
{
	return !heap_attisnull(&message->row->tuple, MESSAGE_SHARES_BODY, NULL);
}

TimestampTz
message_body_time(const MessageRow *message)
{
	return int64_column_or(message->row, MESSAGE_AMENDED_AT,
						   int64_column_or(message->row, MESSAGE_SENT_AT, 0));
}

int64
message_correlation(const MessageRow *message)
{
	return int64_column_or(message->row, MESSAGE_CORRELATION_KEY, 0);
}

int64
message_barrier(const MessageRow *message)
{
	return int64_column_or(message->row, MESSAGE_BARRIER, 0);
}

void
message_read(const MessageRow *row, Message *message)
{
	Columns columns;

	columns_deform(&columns, &row->row->tuple, row->row->store->rel->rd_att);
	message->queue = row->queue;
	message->position = row->position;
	message->delivery = row->delivery;
	message->keeps_receipt = false;
	message->sent_at = DatumGetInt64(columns.values[MESSAGE_SENT_AT]);
	message->deliver_at = columns_int64_or(&columns, MESSAGE_DELIVER_AT, message->sent_at);
	message->expires_at = row->expires_at;
	message->producer_txid = DatumGetInt64(columns.values[MESSAGE_PRODUCER_TXID]);
	message->group_seq =
		columns.nulls[MESSAGE_GROUP_SEQ] ? 0 : DatumGetInt32(columns.values[MESSAGE_GROUP_SEQ]);
	message->body_type = (BodyType) DatumGetChar(columns.values[MESSAGE_BODY_TYPE]);
	message->persistent = DatumGetBool(columns.values[MESSAGE_PERSISTENT]);
	message->dead_letter = DatumGetBool(columns.values[MESSAGE_DEAD_LETTER]);
	message->sender = columns.nulls[MESSAGE_SENDER]
						  ? InvalidOid
						  : DatumGetObjectId(columns.values[MESSAGE_SENDER]);
	message->user_id = columns_pointer(&columns, MESSAGE_USER_ID);
	message->app_id = columns_pointer(&columns, MESSAGE_APP_ID);
	message->sent_to = columns_pointer(&columns, MESSAGE_SENT_TO);
	message->correlation_id = columns_pointer(&columns, MESSAGE_CORRELATION_ID);
	message->reply_to = columns_pointer(&columns, MESSAGE_REPLY_TO);
	message->type = columns_pointer(&columns, MESSAGE_TYPE);
	message->group_id = columns_pointer(&columns, MESSAGE_GROUP_ID);
	message->properties = columns_pointer(&columns, MESSAGE_PROPERTIES);
	message->body = columns_pointer(&columns, MESSAGE_BODY);
	message->body_bytes = columns_pointer(&columns, MESSAGE_BODY_BYTES);
	message->tenant_key = row->tenant_key;
	message->last_value_key = row->last_value_key;
	message->shares_body = !columns.nulls[MESSAGE_SHARES_BODY];
	message->tenant = columns_pointer(&columns, MESSAGE_TENANT);
	message->amended_at = columns_int64_or(&columns, MESSAGE_AMENDED_AT, 0);
	message->barrier = columns_int64_or(&columns, MESSAGE_BARRIER, 0);
}

void
message_fetch_body(Message *message)
{
	if (message->shares_body && message->body == NULL && message->body_bytes == NULL)
		shared_body_fetch(message, SIZE_MAX);
}

static Size
size_of(struct varlena *value)
{
	return value == NULL ? 0 : toast_raw_datum_size(PointerGetDatum(value)) - VARHDRSZ;
}

Size
message_copy_body(Message *message, Size limit)
{
	struct varlena **body = message->body != NULL ? &message->body : &message->body_bytes;
	Size size = size_of(*body);
	struct varlena *start;

	if (*body == NULL)
		return 0;
	if (size <= limit)
	{
		*body = pg_detoast_datum_copy(*body);
		return size;
	}

	/* Text ends with a whole character, and it can take more than one byte to tell its length. */
	start = pg_detoast_datum_slice(*body, 0, (int32) limit + MAX_MULTIBYTE_CHAR_LEN);
	if (message->body != NULL)
		limit = pg_mbcliplen(VARDATA(start), (int) (VARSIZE(start) - VARHDRSZ), (int) limit);
	SET_VARSIZE(start, VARHDRSZ + limit);
	*body = start;
	return size;
}

Size
message_cut_body(Message *message, Size limit)
{
	return message->shares_body ? shared_body_fetch(message, limit)
								: message_copy_body(message, limit);
}

Size
message_size(const Message *message)
{
	return size_of(message->body) + size_of(message->body_bytes) + size_of(message->properties);
}

void
message_free_body(Message *message)
{
	if (!message->shares_body)
		return;
	pfree(message->body != NULL ? message->body : message->body_bytes);
	message->body = message->body_bytes = NULL;
}

void
message_cursor_open(MessageCursor *cursor, Store *store, const MessageSubset *subset,
					Snapshot snapshot)
{
	cursor->subset = subset != NULL ? *subset : (MessageSubset){0};
	cursor_open(&cursor->cursor, store,
				cursor->subset.id != 0			  ? &by_id
				: cursor->subset.correlation != 0 ? &by_correlation
				: cursor->subset.tenant != 0	  ? &by_tenant
												  : &by_position,
				snapshot);
}

static void
make_key(const MessageSubset *subset, QueueKey queue, const Position *position, int64 *key)
{
	if (subset->id != 0 || subset->correlation != 0)
		*key++ = subset->id != 0 ? subset->id : subset->correlation;
	*key++ = queue + position->rank;
	if (subset->id == 0 && subset->correlation == 0 && subset->tenant != 0)
		*key++ = subset->tenant;
	*key++ = position->due;
	*key = position->id;
}

void
message_cursor_seek(MessageCursor *cursor, QueueKey queue, const Position *first,
					const Position *last)
{
	int64 from[MAX_KEY_COLUMNS];
	int64 to[MAX_KEY_COLUMNS];

	make_key(&cursor->subset, queue, first, from);
	make_key(&cursor->subset, queue, last, to);
	cursor_seek(&cursor->cursor, from, to);
}

/* For an index of two columns. */
static void
open_run(MessageCursor *cursor, Store *store, const IndexKey *index, int64 key, int64 first,
		 int64 last, Snapshot snapshot)
{
	int64 from[] = {key, first};
	int64 to[] = {key, last};

	cursor_open(&cursor->cursor, store, index, snapshot);
	cursor_seek(&cursor->cursor, from, to);
}

void
message_cursor_open_group(MessageCursor *cursor, Store *store, int64 group, int64 first_id,
						  Snapshot snapshot)
{
	open_run(cursor, store, &by_group, group, first_id, PG_INT64_MAX, snapshot);
}

void
message_cursor_open_id(MessageCursor *cursor, Store *store, int64 id, Snapshot snapshot)
{
	open_run(cursor, store, &by_id, id, PG_INT64_MIN, PG_INT64_MAX, snapshot);
}

void
message_cursor_open_last_value(MessageCursor *cursor, Store *store, int64 key, int64 first_id,
							   int64 last_id, Snapshot snapshot)
{
	open_run(cursor, store, &by_last_value, key, first_id, last_id, snapshot);
	cursor->cursor.direction = BackwardScanDirection;
}

bool
message_table_is_unused(Store *store)
{
	return store->unlogged && RelationGetNumberOfBlocks(store->rel) == 0;
}

TenantKey
message_find_tenant(Store *store, QueueKey queue, int rank, TenantKey first, TenantKey last,
					TimestampTz now, TimestampTz *first_delayed)
{
	int64 from[] = {queue + rank, first};
	int64 to[] = {queue + rank, last};
	const int64 *key;
	TenantKey tenant;
	Cursor cursor;

	if (message_table_is_unused(store))
		return TENANT_UNTAGGED;
	cursor_open(&cursor, store, &by_tenant, NULL);
	cursor_seek_keys(&cursor, 2, from, to);
	for (int passed = 0;
		 (key = cursor_next_key(&cursor)) != NULL && key[2] > now && passed < MAX_PASSED_ENTRIES;
		 passed++)
		*first_delayed = Min(*first_delayed, key[2]);
	tenant = key != NULL ? key[1] : TENANT_UNTAGGED;
	cursor_close(&cursor);
	return tenant;
}

void
message_cursor_open_expiring(MessageCursor *cursor, Store *store, TimestampTz first,
							 TimestampTz last)
{
	cursor_open(&cursor->cursor, store, &by_expiry, NULL);
	cursor_seek(&cursor->cursor, &first, &last);
}

MessageRow *
message_cursor_next(MessageCursor *cursor)
{
	Row *row = cursor_next(&cursor->cursor);

	if (row == NULL)
		return NULL;
	message_peek(&cursor->current, row);
	return &cursor->current;
}

void
message_visit_queue(Store *store, QueueKey queue, Position after, Snapshot snapshot,
					MessageVisitor visit, void *argument)
{
	Cursor cursor;
	const int64 *key;

	cursor_open(&cursor, store, &by_position, snapshot);
	cursor_seek_keys(&cursor, 1, &queue, &(QueueKey){queue + MAX_PRIORITY});
	while ((key = cursor_next_key(&cursor)) != NULL)
	{
		TimestampTz due = key[MESSAGE_DUE - 1];
		MessageRow message;

		if ((due > after.due || (due == after.due && key[MESSAGE_ID - 1] > after.id)) &&
			cursor_is_visible_to_all(&cursor))
			visit(argument, due, NULL);
		else if (cursor_fetch(&cursor) != NULL)
		{
			message_peek(&message, &cursor.row);
			visit(argument, due, &message);
		}
	}
	cursor_close(&cursor);
}

void
message_cursor_close(MessageCursor *cursor)
{
	cursor_close(&cursor->cursor);
}
