/*
 * shared_body.c
 *	  The rows that hold a published body once for all its copies.
 *
 * A body is found by its message's id and time of sending, which every copy keeps wherever it is
 * moved.  The time tells two messages apart even if the sequence was set back by mistake.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/errors.h"
#include "store/layout.h"
#include "store/shared_body.h"

static const IndexKey by_message = {2, {STORED_BODY_ID, STORED_BODY_SENT_AT}};

static struct varlena *
copy_column(const Columns *columns, int column)
{
	struct varlena *value = columns_pointer(columns, column);

	return value == NULL ? NULL : pg_detoast_datum_copy(value);
}

/* A body is deleted after its copies, so it is there for as long as any snapshot sees one. */
void
shared_body_fetch(Message *message)
{
	int64 key[] = {message->position.id, message->sent_at};
	Twins tables = twins_open(STORE_BODY, AccessShareLock);
	Columns columns;
	Cursor cursor;
	Row *row;

	cursor_open(&cursor, twins_get(&tables, false), &by_message, SnapshotAny);
	cursor_seek(&cursor, key, key);
	row = cursor_next(&cursor);
	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("the body of message %lld is missing", (long long) message->position.id),
				errhint("Restore the table jmsq.stored_body too."));
	columns_deform(&columns, &row->tuple, row->store->rel->rd_att);
	message->body = copy_column(&columns, STORED_BODY_TEXT);
	message->body_bytes = copy_column(&columns, STORED_BODY_BYTES);
	cursor_close(&cursor);
	twins_close(&tables);
}
