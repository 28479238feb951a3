/*
 * replica.c
 *	  Whether jmsq's tables here are a logical copy of another database's.
 *
 * The publisher's worker expires, moves and sends, and replication brings the results.  A worker
 * or a client that did the same on the copy would make it diverge, and deliver messages twice.
 *
 * Sequences are not replicated, and the publisher's may be far past any id that has arrived.  So
 * the copy's ids start from the clock, in microseconds.  The publisher's started from 1, or from
 * the clock at an earlier switch-over, and cannot have been drawn as fast as that runs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/logicalworker.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "store/replica.h"
#include "store/sequence.h"

/* Covers ids that were drawn for messages which are not replicated, and spares writes. */
#define ID_GAP INT64CONST(1000000000)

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

void
replica_prevent_command(const char *name)
{
	if (replica_is_subscriber())
		ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
				errmsg("cannot execute %s on a logical subscriber of jmsq's tables", name),
				errdetail("Nothing flows back to the publisher, which delivers the same messages."),
				errhint("Use the publisher. To take over from it, run DROP SUBSCRIPTION here."));
}

void
replica_note_row(int64 id)
{
	int64 floor;

	if (!IsLogicalWorker())
		return;
	floor = Max(GetCurrentTimestamp(), Min(id, PG_INT64_MAX / 2) + ID_GAP);
	sequence_raise(Max(floor, id), Max(floor + ID_GAP, id));
}
