/*
 * triggers.c
 *	  Notices what SQL, a restore or logical replication writes to jmsq's tables.
 *
 * jmsq's own writes do not go through the executor, so they fire no trigger.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "api/args.h"
#include "base/errors.h"
#include "lock/locks.h"
#include "queue/enqueue.h"
#include "session/connection.h"
#include "session/effects.h"
#include "shmem/orphans.h"
#include "store/catalog.h"
#include "store/layout.h"
#include "store/replica.h"
#include "store/version.h"
#include "tables/barrier.h"
#include "tables/job_home.h"

SQL_FUNCTION(jmsq_refuse_update);
SQL_FUNCTION(jmsq_notice_message);
SQL_FUNCTION(jmsq_notice_removal);
SQL_FUNCTION(jmsq_notice_change);

static TriggerData *
trigger_data(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be called as a trigger"));
	return (TriggerData *) fcinfo->context;
}

/* An UPDATE would write stale delivery state back, and make a row chain that no scan follows. */
Datum
jmsq_refuse_update(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("table \"jmsq.%s\" cannot be updated",
				   RelationGetRelationName(trigger_data(fcinfo)->tg_relation)),
			errhint("Use jmsq's functions."));
}

/* Shows "notice" the message that a row trigger was fired for. */
static void
visit_message(const TriggerData *trigger, TriggerEvent operation,
			  void (*notice)(const MessageRow *message))
{
	TablePair tables = table_pair_open(STORE_MESSAGE, RowExclusiveLock);
	Store *store = table_pair_get(&tables, !RelationIsPermanent(trigger->tg_relation));
	Row row = {0};

	if (store->rel != trigger->tg_relation || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_AFTER(trigger->tg_event) ||
		(trigger->tg_event & TRIGGER_EVENT_OPMASK) != operation)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be fired after each row %s jmsq's messages",
					   operation == TRIGGER_EVENT_INSERT ? "inserted into" : "deleted from"));

	connection_attach();
	if (row_fetch(&row, store, &trigger->tg_trigtuple->t_self, NULL))
	{
		MessageRow message;

		message_peek(&message, &row);
		replica_note_row(message.position.id);
		notice(&message);
	}
	row_release(&row);
	table_pair_close(&tables);
}

Datum
jmsq_notice_message(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);

	if (version_should_notice())
		visit_message(trigger, TRIGGER_EVENT_INSERT, enqueue_announce_restored);
	return PointerGetDatum(NULL);
}

static void
count_as_failed(Members *members, const MessageRow *message)
{
	BarrierId barrier = message_barrier(message);

	if (barrier == 0)
		return;
	members_count_row(members, barrier, message_is_unlogged(message), -1);
	members_count(members, barrier, (MemberCounts){.failed = 1});
}

/* Hints forget what waits behind a row, and count on whoever deletes it to reopen the next. */
static void
notice_delete(const MessageRow *message)
{
	QueueId queue = {message->queue, store_installation()};
	Members members = {CurrentMemoryContext};

	effects_distrust_queue(queue);
	effects_of(queue)->change.removed++;

	/* A logical subscriber gets the publisher's tally. */
	if (!replica_is_subscriber())
		count_as_failed(&members, message);
	members_flush(&members);
}

static void
fail_all_members(Store *store, Snapshot snapshot)
{
	TableScanDesc scan = table_beginscan(store->rel, snapshot, 0, NULL);
	Members members = {CurrentMemoryContext};
	Row row = {0};
	MessageRow message;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		if (row_fetch(&row, store, &tuple->t_self, snapshot))
		{
			message_peek(&message, &row);
			count_as_failed(&members, &message);
			if (members_are_many(&members))
				members_flush(&members);
		}
	row_release(&row);
	table_endscan(scan);
	members_flush(&members);
}

static void
note_any(void *found, const Barrier *barrier)
{
	*(bool *) found = true;
}

/*
 * After a TRUNCATE, this transaction's scans save hints of an empty table, which a rollback makes
 * false.  Nobody else scans until the transaction ends or is rolled back, even if it is prepared.
 *
 * The trigger fires while the rows are still there.  They are read only if a barrier is unfinished.
 */
static void
notice_truncate(Relation table)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, RowExclusiveLock);
	Store *store = table_pair_get(&tables, !RelationIsPermanent(table));
	Snapshot snapshot = catalog_snapshot();
	bool has_barrier = false;

	effects_distrust_hints();
	barrier_visit_unfinished(snapshot, note_any, &has_barrier);
	if (has_barrier && store->rel == table && !replica_is_subscriber())
		fail_all_members(store, snapshot);
	UnregisterSnapshot(snapshot);
	table_pair_close(&tables);
}

Datum
jmsq_notice_removal(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);

	if (!version_should_notice())
		return PointerGetDatum(NULL);
	connection_attach();
	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		notice_truncate(trigger->tg_relation);
	else
		visit_message(trigger, TRIGGER_EVENT_DELETE, notice_delete);

	/* Any shared body may have lost its last copy. */
	orphans_note(ALL_IDS);
	return PointerGetDatum(NULL);
}

Datum
jmsq_notice_change(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);
	Relation table = trigger->tg_relation;

	CacheInvalidateRelcache(table);
	replica_note_row(0);
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event) &&
		schema_awaits_restore(RelationGetRelationName(table)))
		lock_restore();
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event) && TRIGGER_FIRED_FOR_ROW(trigger->tg_event) &&
		schema_is_for_jobs(RelationGetRelationName(table)) && version_is_current())
	{
		bool is_null;
		Datum key = heap_getattr(trigger->tg_trigtuple, CATALOG_KEY, table->rd_att, &is_null);

		job_home_claim(DatumGetInt64(key));
	}

	/* A queue's messages may have come first, and found no queue to be announced on. */
	if (TRIGGER_FIRED_FOR_ROW(trigger->tg_event) &&
		strcmp(RelationGetRelationName(table), "destination") == 0 && version_should_notice())
	{
		char *name =
			SPI_getvalue(trigger->tg_trigtuple, table->rd_att, SPI_fnumber(table->rd_att, "name"));

		connection_attach();
		if (name != NULL)
			effects_plan_maintenance(effects_of(destination_id(name)), TIME_PAST);
	}
	return PointerGetDatum(NULL);
}
