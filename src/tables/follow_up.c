/*
 * follow_up.c
 *	  The rows that hold what closed barriers will send.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"

#include "store/catalog.h"
#include "tables/follow_up.h"

enum
{
	FOLLOW_UP_CLOSING = CATALOG_ROW_ID + 1,
	FOLLOW_UP_PARENT,
	FOLLOW_UP_PRIORITY,
	FOLLOW_UP_BODY_TYPE,
	FOLLOW_UP_DESTINATION,
	FOLLOW_UP_ON_FAILURE,
	FOLLOW_UP_SENDER,
	FOLLOW_UP_USER_ID,
	FOLLOW_UP_APP_ID,
	FOLLOW_UP_PROPERTIES,
	FOLLOW_UP_BODY,
	FOLLOW_UP_BODY_BYTES
};

static const IndexKey by_key = {2, {CATALOG_KEY, CATALOG_ROW_ID}};

/* A large body stays toasted, so that reading it costs nothing until it is sent. */
static FollowUp *
decode(Row *row, TransactionId changer)
{
	FollowUp *follow_up = palloc0(sizeof(FollowUp));
	Message *message = &follow_up->message;
	CatalogRow copy;
	Columns *columns = &copy.columns;

	columns_deform(columns, heap_copytuple(&row->tuple), row->store->rel->rd_att);
	message->barrier = columns_int64_or(columns, FOLLOW_UP_PARENT, 0);
	follow_up->changer = changer;
	if (TransactionIdIsValid(changer))
		return follow_up;

	follow_up->tid = row->tuple.t_self;
	follow_up->closing = catalog_int64(&copy, FOLLOW_UP_CLOSING);
	follow_up->destination = catalog_string(&copy, FOLLOW_UP_DESTINATION);
	follow_up->on_failure = catalog_string(&copy, FOLLOW_UP_ON_FAILURE);
	message->position.rank = MAX_PRIORITY - DatumGetInt32(columns->values[FOLLOW_UP_PRIORITY]);
	message->body_type = (BodyType) DatumGetChar(columns->values[FOLLOW_UP_BODY_TYPE]);
	message->sender = DatumGetObjectId(columns->values[FOLLOW_UP_SENDER]);
	message->user_id = columns_pointer(columns, FOLLOW_UP_USER_ID);
	message->app_id = columns_pointer(columns, FOLLOW_UP_APP_ID);
	message->properties = columns_pointer(columns, FOLLOW_UP_PROPERTIES);
	message->body = columns_pointer(columns, FOLLOW_UP_BODY);
	message->body_bytes = columns_pointer(columns, FOLLOW_UP_BODY_BYTES);
	return follow_up;
}

static FollowUp *
read_first(BarrierId first, BarrierId last, Snapshot snapshot)
{
	TablePair tables = table_pair_open(STORE_FOLLOW_UP, AccessShareLock);
	Store *store = table_pair_get(&tables, false);
	FollowUp *follow_up = NULL;
	Cursor cursor;
	Row *row;

	/* The table's lock keeps the TID and the toasted values good. */
	store->keep_lock = true;
	cursor_open(&cursor, store, &by_key, snapshot);
	cursor_seek(&cursor, (int64[]){first, PG_INT64_MIN}, (int64[]){last, PG_INT64_MAX});
	while (follow_up == NULL && (row = cursor_next(&cursor)) != NULL)
		if (row->visible)
			follow_up = decode(row, snapshot == NULL ? row->locker : InvalidTransactionId);
		else if (snapshot == NULL && row_is_inserted_by_other(row))
			follow_up = decode(row, row->inserter);
	cursor_close(&cursor);
	table_pair_close(&tables);
	return follow_up;
}

FollowUp *
follow_up_read(BarrierId barrier, Snapshot snapshot)
{
	return read_first(barrier, barrier, snapshot);
}

bool
follow_up_exists(void)
{
	return read_first(PG_INT64_MIN, PG_INT64_MAX, NULL) != NULL;
}

void
follow_up_insert(BarrierId barrier, const FollowUp *follow_up)
{
	const Message *message = &follow_up->message;
	Columns row;

	columns_set(&row, FOLLOW_UP_CLOSING, Int64GetDatum(follow_up->closing));
	columns_set_if(&row, FOLLOW_UP_PARENT, Int64GetDatum(message->barrier), message->barrier != 0);
	columns_set(&row, FOLLOW_UP_PRIORITY, Int32GetDatum(MAX_PRIORITY - message->position.rank));
	columns_set(&row, FOLLOW_UP_BODY_TYPE, CharGetDatum((char) message->body_type));
	catalog_set_string(&row, FOLLOW_UP_DESTINATION, follow_up->destination);
	catalog_set_string(&row, FOLLOW_UP_ON_FAILURE, follow_up->on_failure);
	columns_set(&row, FOLLOW_UP_SENDER, ObjectIdGetDatum(message->sender));
	columns_set_pointer(&row, FOLLOW_UP_USER_ID, message->user_id);
	columns_set_pointer(&row, FOLLOW_UP_APP_ID, message->app_id);
	columns_set_pointer(&row, FOLLOW_UP_PROPERTIES, message->properties);
	columns_set_pointer(&row, FOLLOW_UP_BODY, message->body);
	columns_set_pointer(&row, FOLLOW_UP_BODY_BYTES, message->body_bytes);
	catalog_insert(STORE_FOLLOW_UP, false, barrier, &row);
}

void
follow_up_delete(FollowUp *follow_up)
{
	TablePair tables = table_pair_open(STORE_FOLLOW_UP, RowExclusiveLock);

	store_delete(table_pair_get(&tables, false), &follow_up->tid);
	table_pair_close(&tables);
	CommandCounterIncrement();
}
