/*
 * replica.c
 *	  Whether jmsq's tables here are a logical copy of another database's.
 *
 * The publisher's worker expires, moves and sends, and replication brings the results.  A worker
 * that did the same on the copy would make it diverge.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_subscription_rel.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "store/replica.h"

static uint64 changes = 0;

static void
on_subscription_change(Datum arg, int cache, uint32 hash)
{
	changes++;
}

static bool
read_subscriptions(void)
{
	Oid schema = get_namespace_oid("jmsq", false);
	Relation catalog = table_open(SubscriptionRelRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;
	bool found = false;

	while (!found && (tuple = systable_getnext(scan)) != NULL)
		found = get_rel_namespace(((Form_pg_subscription_rel) GETSTRUCT(tuple))->srrelid) == schema;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

bool
replica_is_subscriber(void)
{
	static uint64 read_at = 0;
	static bool is_subscriber;

	if (changes == 0)
	{
		CacheRegisterSyscacheCallback(SUBSCRIPTIONRELMAP, on_subscription_change, (Datum) 0);
		changes++;
	}
	while (read_at != changes)
	{
		uint64 before = changes;

		is_subscriber = read_subscriptions();
		read_at = before;
	}
	return is_subscriber;
}
