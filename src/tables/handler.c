/*
 * handler.c
 *	  The rows that say which function handles a queue, and how it last failed.
 *
 * Their key is the queue's.  A change of a handler waits for any other that is under way, so a
 * queue has one row.  Failures wait for nobody, so there can be several, of which the latest
 * counts.
 */
#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/handler.h"

static Handler *
handler_of(const CatalogRow *row)
{
	Handler *handler = palloc(sizeof(Handler));

	*handler = (Handler){.queue = catalog_int64(row, CATALOG_KEY),
						 .revision = catalog_int64(row, CATALOG_ROW_ID),
						 .destination = catalog_string(row, HANDLER_DESTINATION),
						 .owner = DatumGetObjectId(row->columns.values[HANDLER_OWNER]),
						 .function_schema = catalog_string(row, HANDLER_FUNCTION_SCHEMA),
						 .function_name = catalog_string(row, HANDLER_FUNCTION_NAME),
						 .function_owner = catalog_string(row, HANDLER_FUNCTION_OWNER),
						 .workers = DatumGetInt32(row->columns.values[HANDLER_WORKERS]),
						 .selector = catalog_string(row, HANDLER_SELECTOR),
						 .timeout_ms = catalog_int64(row, HANDLER_TIMEOUT_MS)};
	return handler;
}

static List *
find_rows(StoreId id, QueueKey queue)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows = catalog_find(id, queue, snapshot);

	UnregisterSnapshot(snapshot);
	return rows;
}

Handler *
handler_read(QueueKey queue)
{
	List *rows = find_rows(STORE_HANDLER, queue);

	return rows == NIL ? NULL : handler_of(linitial(rows));
}

/* A restore on top of a handler leaves two rows with one key.  The first counts, as above. */
List *
handler_read_all(void)
{
	List *handlers = NIL;
	ListCell *cell;

	foreach (cell, catalog_read_all(STORE_HANDLER))
	{
		Handler *handler = handler_of(lfirst(cell));

		if (handlers == NIL || ((Handler *) llast(handlers))->queue != handler->queue)
			handlers = lappend(handlers, handler);
	}
	return handlers;
}

static bool
is_same(const Handler *a, const Handler *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return a->owner == b->owner && a->workers == b->workers && a->timeout_ms == b->timeout_ms &&
		   strcmp(a->function_schema, b->function_schema) == 0 &&
		   strcmp(a->function_name, b->function_name) == 0 &&
		   strcmp(a->function_owner, b->function_owner) == 0 &&
		   strcmp(a->selector ? a->selector : "", b->selector ? b->selector : "") == 0;
}

static void
insert(const Handler *handler)
{
	Columns columns;

	catalog_set_string(&columns, HANDLER_DESTINATION, handler->destination);
	columns_set(&columns, HANDLER_OWNER, ObjectIdGetDatum(handler->owner));
	catalog_set_string(&columns, HANDLER_FUNCTION_SCHEMA, handler->function_schema);
	catalog_set_string(&columns, HANDLER_FUNCTION_NAME, handler->function_name);
	catalog_set_string(&columns, HANDLER_FUNCTION_OWNER, handler->function_owner);
	columns_set(&columns, HANDLER_WORKERS, Int32GetDatum(handler->workers));
	catalog_set_string(&columns, HANDLER_SELECTOR, handler->selector);
	columns_set(&columns, HANDLER_TIMEOUT_MS, Int64GetDatum(handler->timeout_ms));
	catalog_insert(STORE_HANDLER, false, handler->queue, &columns);
}

/* The caller has the key's brief lock. */
static void
delete_errors(QueueKey queue)
{
	catalog_delete_all(STORE_HANDLER_ERROR, catalog_read_for_change(STORE_HANDLER_ERROR, queue));
}

bool
handler_set(QueueKey queue, const Handler *handler)
{
	List *rows;
	bool differs;

	for (;;)
	{
		TransactionId changer;

		lock_briefly(LOCK_CATALOG_KEY, queue);
		rows = catalog_read_for_change(STORE_HANDLER, queue);
		changer = catalog_changer(rows);
		if (!TransactionIdIsValid(changer))
			break;
		lock_release(LOCK_CATALOG_KEY, queue);
		lock_wait_for_transaction(changer);
	}

	differs = !is_same(rows == NIL ? NULL : handler_of(linitial(rows)), handler);
	if (differs)
	{
		catalog_delete_all(STORE_HANDLER, rows);
		delete_errors(queue);
		if (handler != NULL)
			insert(handler);
	}
	lock_release(LOCK_CATALOG_KEY, queue);
	return differs;
}

HandlerError
handler_last_error(const Handler *handler)
{
	const CatalogRow *latest = NULL;
	ListCell *cell;

	foreach (cell, find_rows(STORE_HANDLER_ERROR, handler->queue))
	{
		const CatalogRow *row = lfirst(cell);

		if (catalog_int64(row, HANDLER_ERROR_HANDLER) == handler->revision &&
			(latest == NULL || catalog_int64(row, HANDLER_ERROR_FAILED_AT) >
								   catalog_int64(latest, HANDLER_ERROR_FAILED_AT)))
			latest = row;
	}
	if (latest == NULL)
		return (HandlerError){NULL};
	return (HandlerError){catalog_string(latest, HANDLER_ERROR_TEXT),
						  catalog_int64(latest, HANDLER_ERROR_FAILED_AT),
						  DatumGetBool(latest->columns.values[HANDLER_ERROR_HAD_MESSAGE])};
}

void
handler_note_error(const Handler *handler, const char *error, bool had_message)
{
	Columns columns;

	columns_set(&columns, HANDLER_ERROR_HANDLER, Int64GetDatum(handler->revision));
	columns_set(&columns, HANDLER_ERROR_FAILED_AT, TimestampTzGetDatum(GetCurrentTimestamp()));
	catalog_set_string(&columns, HANDLER_ERROR_TEXT, error);
	columns_set(&columns, HANDLER_ERROR_HAD_MESSAGE, BoolGetDatum(had_message));

	lock_briefly(LOCK_CATALOG_KEY, handler->queue);
	delete_errors(handler->queue);
	catalog_insert(STORE_HANDLER_ERROR, true, handler->queue, &columns);
	lock_release(LOCK_CATALOG_KEY, handler->queue);
}
