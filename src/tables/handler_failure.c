/*
 * handler_failure.c
 *	  How each handler last failed.
 *
 * The handler's row has room for that from the start, and it is overwritten in place.  So it can
 * take the news that the disk is full, and leaves no dead row for an old snapshot to keep.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "mb/pg_wchar.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "store/cursor.h"
#include "store/layout.h"
#include "store/page_log.h"
#include "tables/handler.h"
#include "tables/handler_failure.h"

/* Where the failure is in the row's page.  NULL if SQL has inserted a value of another size. */
static char *
failure_in(Row *row)
{
	bool is_null;
	char *value = DatumGetPointer(
		heap_getattr(&row->tuple, HANDLER_FAILURE, row->store->rel->rd_att, &is_null));

	if (is_null || !VARATT_IS_4B_U(value) || VARSIZE(value) != VARHDRSZ + sizeof(HandlerFailure))
		return NULL;
	return VARDATA(value);
}

/* Copies a failure out of the row, or into it.  The table's lock keeps the row's TID good. */
static void
copy_failure(QueueKey queue, int64 revision, HandlerFailure *failure, bool is_write)
{
	TablePair table = table_pair_open(STORE_HANDLER, AccessShareLock);
	Store *store = table_pair_get(&table, false);
	const Handler *handler = handler_read(queue);
	Row row = {0};
	char *place = NULL;
	PageLog log;

	if (handler != NULL && handler->revision == revision &&
		row_fetch(&row, store, &handler->tid, NULL))
		place = failure_in(&row);
	if (place != NULL)
	{
		LockBuffer(row.buffer, BUFFER_LOCK_EXCLUSIVE);
		if (is_write)
		{
			page_log_start(&log, store->rel, row.buffer);
			memcpy(place, failure, sizeof(HandlerFailure));
			page_log_note(&log, place, sizeof(HandlerFailure));
			page_log_finish(&log);
		}
		else
			memcpy(failure, place, sizeof(HandlerFailure));
		LockBuffer(row.buffer, BUFFER_LOCK_UNLOCK);
	}
	row_release(&row);
	table_pair_close(&table);
}

/* A restore can have brought the text from a database with another encoding. */
HandlerFailure
handler_failure_read(QueueKey queue, int64 revision)
{
	HandlerFailure failure = {0};
	int length;

	copy_failure(queue, revision, &failure, false);
	length = (int) strnlen(failure.text, sizeof(failure.text) - 1);
	failure.text[pg_encoding_verifymbstr(GetDatabaseEncoding(), failure.text, length)] = '\0';
	return failure;
}

void
handler_failure_note(QueueKey queue, int64 revision, const char *text, Blame blame)
{
	HandlerFailure failure = {.failed_at = GetCurrentTimestamp(), .blame = blame};

	strlcpy(failure.text, text, sizeof(failure.text));
	copy_failure(queue, revision, &failure, true);
}

void
handler_failure_end_setup(QueueKey queue, int64 revision)
{
	HandlerFailure failure = handler_failure_read(queue, revision);

	if (failure.blame == BLAME_SETUP)
		handler_failure_note(queue, revision, failure.text, BLAME_PAST);
}
