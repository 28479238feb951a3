/*
 * tenant_limit.c
 *	  The rows that give single tenants limits of their own.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "store/catalog.h"
#include "tables/tenant_limit.h"

/* TENANT_NONE is the same in all queues. */
static int64
key_of(const Destination *queue, TenantKey tenant)
{
	return queue->id.key ^ tenant;
}

static int32
limit_in(const CatalogRow *row, int column)
{
	return row->columns.nulls[column] ? LIMIT_OF_QUEUE : DatumGetInt32(row->columns.values[column]);
}

TenantLimit
tenant_limit_read(const Destination *queue, TenantKey tenant)
{
	TenantLimit limit = {LIMIT_OF_QUEUE, LIMIT_OF_QUEUE};
	Snapshot snapshot;
	List *rows;

	if (!queue->has_tenant_limits)
		return limit;
	snapshot = catalog_snapshot();
	rows = catalog_find(STORE_TENANT_LIMIT, key_of(queue, tenant), snapshot);
	UnregisterSnapshot(snapshot);
	if (rows != NIL)
		limit = (TenantLimit){limit_in(linitial(rows), TENANT_LIMIT_MAX_IN_FLIGHT),
							  limit_in(linitial(rows), TENANT_LIMIT_RATE)};
	list_free_deep(rows);
	return limit;
}

void
tenant_limit_write(const Destination *queue, TenantKey tenant, text *name, TenantLimit limit)
{
	int64 key = key_of(queue, tenant);
	Columns row;

	catalog_delete_all(STORE_TENANT_LIMIT, catalog_read_for_change(STORE_TENANT_LIMIT, key));
	if (limit.max_in_flight == LIMIT_OF_QUEUE && limit.rate == LIMIT_OF_QUEUE)
		return;
	columns_set(&row, TENANT_LIMIT_QUEUE, Int64GetDatum(queue->id.key));
	columns_set_pointer(&row, TENANT_LIMIT_TENANT, name);
	columns_set_if(&row, TENANT_LIMIT_MAX_IN_FLIGHT, Int32GetDatum(limit.max_in_flight),
				   limit.max_in_flight != LIMIT_OF_QUEUE);
	columns_set_if(&row, TENANT_LIMIT_RATE, Int32GetDatum(limit.rate),
				   limit.rate != LIMIT_OF_QUEUE);
	catalog_insert(STORE_TENANT_LIMIT, queue->transient, key, &row);
}

void
tenant_limit_delete_all(const Destination *queue)
{
	Snapshot snapshot;

	if (!queue->has_tenant_limits)
		return;
	snapshot = catalog_snapshot();
	catalog_delete_all(STORE_TENANT_LIMIT, catalog_read(STORE_TENANT_LIMIT, TENANT_LIMIT_QUEUE,
														queue->id.key, queue->id.key, snapshot));
	UnregisterSnapshot(snapshot);
}
