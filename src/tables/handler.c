/*
 * handler.c
 *	  The rows that say which function handles a queue.
 *
 * Their key is the queue's.  A change of a handler waits for any other that is under way, so a
 * queue has one row.
 */
#include "postgres.h"

#include "base/compat.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/handler.h"
#include "tables/handler_failure.h"
#include "tables/owner.h"

static Handler *
handler_of(const CatalogRow *row)
{
	Handler *handler = palloc(sizeof(Handler));

	*handler = (Handler){.queue = catalog_int64(row, CATALOG_KEY),
						 .revision = catalog_int64(row, CATALOG_ROW_ID),
						 .destination = catalog_string(row, HANDLER_DESTINATION),
						 .stored_owner = stored_role_from_datum(row->columns.values[HANDLER_OWNER]),
						 .function_schema = catalog_string(row, HANDLER_FUNCTION_SCHEMA),
						 .function_name = catalog_string(row, HANDLER_FUNCTION_NAME),
						 .function_owner = catalog_string(row, HANDLER_FUNCTION_OWNER),
						 .workers = DatumGetInt32(row->columns.values[HANDLER_WORKERS]),
						 .selector = catalog_string(row, HANDLER_SELECTOR),
						 .timeout_ms = catalog_int64(row, HANDLER_TIMEOUT_MS),
						 .tid = row->tid};

	if (!row->columns.nulls[HANDLER_FUNCTION_ROLE])
		handler->function_role = DatumGetObjectId(row->columns.values[HANDLER_FUNCTION_ROLE]);

	/* REASSIGN OWNED changes no row. */
	handler->owner = stored_role_id(&handler->stored_owner);
	handler->revision ^= handler->owner;
	return handler;
}

Handler *
handler_read(QueueKey queue)
{
	List *rows = catalog_read_latest(STORE_HANDLER, CATALOG_KEY, queue, queue);

	return rows == NIL ? NULL : handler_of(linitial(rows));
}

/* A restore on top of a handler leaves two rows with one key.  The first counts, as above. */
List *
handler_read_all(void)
{
	List *handlers = NIL;

	foreach_ptr (const CatalogRow, row, catalog_read_all(STORE_HANDLER))
	{
		Handler *handler = handler_of(row);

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
		   a->function_role == b->function_role &&
		   strcmp(a->selector ? a->selector : "", b->selector ? b->selector : "") == 0;
}

static void
insert(const Handler *handler, StoredRole last_owner)
{
	Owned owned = {STORE_HANDLER, handler->queue, handler->destination, .owner = last_owner};
	StoredRole owner = owner_assign(&owned, handler->owner);
	bytea *no_failure = palloc0(VARHDRSZ + sizeof(HandlerFailure));
	Columns columns;

	SET_VARSIZE(no_failure, VARHDRSZ + sizeof(HandlerFailure));
	catalog_set_string(&columns, HANDLER_DESTINATION, handler->destination);
	columns_set_pointer(&columns, HANDLER_OWNER, &owner);
	catalog_set_string(&columns, HANDLER_FUNCTION_SCHEMA, handler->function_schema);
	catalog_set_string(&columns, HANDLER_FUNCTION_NAME, handler->function_name);
	catalog_set_string(&columns, HANDLER_FUNCTION_OWNER, handler->function_owner);
	columns_set(&columns, HANDLER_WORKERS, Int32GetDatum(handler->workers));
	catalog_set_string(&columns, HANDLER_SELECTOR, handler->selector);
	columns_set(&columns, HANDLER_TIMEOUT_MS, Int64GetDatum(handler->timeout_ms));
	columns_set(&columns, HANDLER_FUNCTION_ROLE, ObjectIdGetDatum(handler->function_role));
	columns_set_pointer(&columns, HANDLER_FAILURE, no_failure);
	catalog_insert(STORE_HANDLER, false, handler->queue, &columns);
}

bool
handler_set(QueueKey queue, const Handler *handler)
{
	List *rows = owner_lock_job(STORE_HANDLER, queue);
	const Handler *old = rows == NIL ? NULL : handler_of(linitial(rows));
	bool differs = !is_same(old, handler);

	if (differs)
	{
		StoredRole last_owner = old == NULL ? (StoredRole){0} : old->stored_owner;

		catalog_delete_all(STORE_HANDLER, rows);
		if (handler != NULL)
			insert(handler, last_owner);
		else
			owner_release(&last_owner);
	}
	lock_release(LOCK_CATALOG_KEY, queue);
	return differs;
}
