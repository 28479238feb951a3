/*
 * membership.c
 *	  Who a subscription or temporary destination belongs to: a role, and some connections.
 *
 * Whoever changes the role of a subscription that exists must replace the subscription's own row
 * too, which orders the changes.
 */
#include "postgres.h"

#include "base/compat.h"
#include "store/catalog.h"
#include "store/invalidation.h"
#include "tables/membership.h"
#include "tables/owner.h"

void
membership_read(Destination *destination, Snapshot snapshot)
{
	QueueKey key = destination->id.key;
	List *creators = catalog_read(STORE_CREATOR, CATALOG_KEY, key, key, snapshot);
	List *attachments = catalog_read(STORE_ATTACHMENT, CATALOG_KEY, key, key, snapshot);

	destination->creator = (StoredRole){NO_ROLE};
	if (creators != NIL)
	{
		const CatalogRow *row = linitial(creators);

		destination->creator = stored_role_from_datum(row->columns.values[CREATOR_ROLE]);
		destination->reach = catalog_string(row, CREATOR_REACH);
	}
	destination->attached = palloc(list_length(attachments) * sizeof(int64));
	foreach_ptr (const CatalogRow, row, attachments)
		destination->attached[destination->attached_count++] =
			catalog_int64(row, ATTACHMENT_CONNECTION);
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
membership_write(const Destination *destination)
{
	Columns row;

	catalog_delete_all(STORE_CREATOR, catalog_read_for_change(STORE_CREATOR, destination->id.key));
	columns_set_pointer(&row, CREATOR_ROLE, &destination->creator);
	catalog_set_string(&row, CREATOR_NAME, destination->name);
	catalog_set_string(&row, CREATOR_REACH, destination->reach);
	catalog_insert(STORE_CREATOR, destination->transient, destination->id.key, &row);
	announce_joining(destination);
}

void
membership_set_creator(Destination *destination, Oid role)
{
	Owned owned = {STORE_CREATOR, destination->id.key, destination->name, NULL,
				   destination->creator};

	destination->creator = destination->transient ? (StoredRole){role} : owner_assign(&owned, role);
	membership_write(destination);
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
	foreach_ptr (CatalogRow, row, catalog_read_for_change(STORE_ATTACHMENT, key))
		if (catalog_int64(row, ATTACHMENT_CONNECTION) == connection)
			catalog_delete_all(STORE_ATTACHMENT, list_make1(row));
	invalidation_announce_change(key);
}

void
membership_delete(const Destination *destination)
{
	QueueKey key = destination->id.key;

	owner_release(&destination->creator);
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
