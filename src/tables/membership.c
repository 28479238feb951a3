/*
 * membership.c
 *	  Who a subscription or temporary destination belongs to: a role, and some connections.
 *
 * The role is kept apart from the destination's row so that a dump can leave out a dropped one,
 * whose OID could be somebody else's in another cluster.
 */
#include "postgres.h"

#include "store/catalog.h"
#include "store/invalidation.h"
#include "tables/membership.h"

static List *
read_rows(StoreId id, QueueKey key, Snapshot snapshot)
{
	return snapshot == NULL ? catalog_read_for_change(id, key)
							: catalog_read(id, CATALOG_KEY, key, key, snapshot);
}

void
membership_read(Destination *destination, Snapshot snapshot)
{
	List *creators = read_rows(STORE_CREATOR, destination->id.key, snapshot);
	List *attachments = read_rows(STORE_ATTACHMENT, destination->id.key, snapshot);
	ListCell *cell;

	if (creators != NIL)
		destination->creator =
			DatumGetObjectId(((CatalogRow *) linitial(creators))->columns.values[CREATOR_ROLE]);
	destination->attached = palloc(list_length(attachments) * sizeof(int64));
	foreach (cell, attachments)
		destination->attached[destination->attached_count++] =
			catalog_int64(lfirst(cell), ATTACHMENT_CONNECTION);
	list_free_deep(creators);
	list_free_deep(attachments);
}

/* A temporary queue or topic gets its members as it is made, and keeps them until it is removed. */
static void
announce_joining(const Destination *destination)
{
	if (destination->kind == KIND_SUBSCRIPTION)
		invalidation_announce_change(destination->id.key);
}

void
membership_set_creator(Destination *destination, Oid role)
{
	Columns row;

	catalog_delete_all(STORE_CREATOR, catalog_read_for_change(STORE_CREATOR, destination->id.key));
	columns_set(&row, CREATOR_ROLE, ObjectIdGetDatum(role));
	catalog_insert(STORE_CREATOR, destination->transient, destination->id.key, &row);
	destination->creator = role;
	announce_joining(destination);
}

void
membership_attach(const Destination *destination, int64 connection)
{
	Columns row;

	columns_set(&row, ATTACHMENT_CONNECTION, Int64GetDatum(connection));
	catalog_insert(STORE_ATTACHMENT, true, destination->id.key, &row);
	announce_joining(destination);
}

void
membership_detach(QueueKey key, int64 connection)
{
	List *rows = catalog_read_for_change(STORE_ATTACHMENT, key);
	ListCell *cell;

	foreach (cell, rows)
		if (catalog_int64(lfirst(cell), ATTACHMENT_CONNECTION) != connection)
			rows = foreach_delete_current(rows, cell);
	catalog_delete_all(STORE_ATTACHMENT, rows);
	invalidation_announce_change(key);
}

void
membership_delete(QueueKey key)
{
	catalog_delete_all(STORE_CREATOR, catalog_read_for_change(STORE_CREATOR, key));
	catalog_delete_all(STORE_ATTACHMENT, catalog_read_for_change(STORE_ATTACHMENT, key));
}

List *
membership_read_attachments(void)
{
	List *rows = catalog_read_all(STORE_ATTACHMENT);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		Attachment *attachment = palloc(sizeof(Attachment));

		*attachment = (Attachment){catalog_int64(row, CATALOG_KEY),
								   catalog_int64(row, ATTACHMENT_CONNECTION)};
		lfirst(cell) = attachment;
	}
	return rows;
}
