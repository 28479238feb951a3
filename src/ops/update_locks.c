/*
 * update_locks.c
 *	  Gets the locks that an update of the extension needs, on a busy server.
 *
 * Consumers may always be in a transaction, and lock the tables in any order.  So a try goes:
 *
 * 1. Let the transactions end that have a lock now.  Nobody waits for us meanwhile, so one that is
 *    very long, or prepared, stops no traffic.
 * 2. Queue for the first relation.  New transactions wait behind us, and it drains.
 * 3. Poll for the others.  We never wait for one lock while we have another, so the server finds
 *    no deadlock, and cancels nobody.
 * 4. What is left are transactions that have one table and wait for another of ours.  The update
 *    ends their connections in any case, so it does that now.
 *
 * Steps 2 to 4 stop traffic.  If they outlast their window we let go, and try with a longer one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/subtransaction.h"
#include "ops/outdated.h"
#include "ops/update_locks.h"
#include "session/connection.h"
#include "store/invalidation.h"

#define POLL_MS 10
#define FIRST_WINDOW_MS 2000
#define LAST_WINDOW_MS 64000

typedef struct Attempt
{
	const List *relations;
	int64 until;
} Attempt;

/* For what one round of polling allocates. */
static MemoryContext round_context;

static void
end_round(void)
{
	MemoryContextReset(round_context);
	connection_sleep_ms(POLL_MS, PG_WAIT_LOCK | LOCKTAG_RELATION);
}

/* The transactions that have a lock on one of the relations, in round_context. */
static List *
list_transactions(const List *relations)
{
	MemoryContext caller = MemoryContextSwitchTo(round_context);
	List *transactions = NIL;
	ListCell *cell;

	foreach (cell, relations)
	{
		VirtualTransactionId *holder;
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		holder = GetLockConflicts(&tag, AccessExclusiveLock, NULL);
		for (; VirtualTransactionIdIsValid(*holder); holder++)
			transactions = lappend(transactions, holder);
	}
	MemoryContextSwitchTo(caller);
	return transactions;
}

static bool
has_transaction(const List *transactions, VirtualTransactionId wanted)
{
	foreach_ptr (const VirtualTransactionId, transaction, transactions)
		if (VirtualTransactionIdEquals(*transaction, wanted))
			return true;
	return false;
}

/* WaitForLockers() would wait for their end, but a receive lets go and may then sleep for ever. */
static void
outwait_holders(const List *relations, int64 deadline)
{
	ListCell *cell;
	List *holders = NIL;

	foreach (cell, list_transactions(relations))
		holders = lappend(holders, memcpy(palloc(sizeof(VirtualTransactionId)), lfirst(cell),
										  sizeof(VirtualTransactionId)));
	while (holders != NIL && clock_monotonic() < deadline)
	{
		const List *present;

		end_round();
		present = list_transactions(relations);
		foreach (cell, holders)
			if (!has_transaction(present, *(VirtualTransactionId *) lfirst(cell)))
				holders = foreach_delete_current(holders, cell);
	}
}

/* A prepared transaction is 0. */
static List *
list_processes(const List *relations)
{
	const LockData *locks = GetLockStatusData();
	List *pids = NIL;

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];

		if (lock->locktag.locktag_type == LOCKTAG_RELATION &&
			lock->locktag.locktag_field1 == MyDatabaseId &&
			list_member_oid(relations, lock->locktag.locktag_field2) && lock->holdMask != 0 &&
			lock->leaderPid != MyProcPid)
			pids = list_append_unique_int(pids, lock->leaderPid);
	}
	return pids;
}

/* Directly, or through others. */
static bool
waits_for_me(int pid)
{
	List *chain = list_make1_int(pid);

	for (int next = 0; next < list_length(chain); next++)
	{
		ArrayType *blockers = DatumGetArrayTypeP(
			DirectFunctionCall1(pg_blocking_pids, Int32GetDatum(list_nth_int(chain, next))));

		for (int i = 0; i < ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers)); i++)
			chain = list_append_unique_int(chain, ((int32 *) ARR_DATA_PTR(blockers))[i]);
	}
	return list_member_int(chain, MyProcPid);
}

/* Gives false if one of the holders can only go on once we let go. */
static bool
end_holders_if_all_wait(const List *relations)
{
	List *holders = list_processes(relations);
	ListCell *cell;

	foreach (cell, holders)
		if (!waits_for_me(lfirst_int(cell)))
			return true;
	foreach (cell, holders)
		if (!outdated_is(lfirst_int(cell)))
			return false;
	outdated_end(holders);
	return true;
}

static bool
poll_for(List *missing, int64 until)
{
	for (;;)
	{
		MemoryContext caller;
		bool can_go_on;
		ListCell *cell;

		foreach (cell, missing)
			if (ConditionalLockRelationOid(lfirst_oid(cell), AccessExclusiveLock))
			{
				/* Every call then reads its destination again, and so waits before it locks more.
				 */
				invalidation_send_now(lfirst_oid(cell));
				missing = foreach_delete_current(missing, cell);
			}
		if (missing == NIL)
			return true;

		caller = MemoryContextSwitchTo(round_context);
		can_go_on = clock_monotonic() < until && end_holders_if_all_wait(missing);
		MemoryContextSwitchTo(caller);
		if (!can_go_on)
			return false;
		end_round();
	}
}

/* It gives up by an error, since only a subtransaction's end also frees the locks on standbys. */
static void
try_to_lock(void *argument)
{
	const Attempt *attempt = argument;
	int64 ms = Max((attempt->until - clock_monotonic()) / USECS_PER_MSEC, 1);
	int level = NewGUCNestLevel();

	set_config_option("lock_timeout", psprintf(INT64_FORMAT, ms), PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	LockRelationOid(linitial_oid(attempt->relations), AccessExclusiveLock);
	AtEOXact_GUC(true, level);
	if (!poll_for(list_copy(attempt->relations), attempt->until))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not lock the tables of jmsq"));
}

void
update_locks_acquire(const List *relations)
{
	int64 deadline = LockTimeout > 0 ? duration_add(clock_monotonic(), LockTimeout) : PG_INT64_MAX;
	ListCell *cell;

	round_context =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq update", ALLOCSET_SMALL_SIZES);
	for (int64 window_ms = FIRST_WINDOW_MS;; window_ms = Min(2 * window_ms, LAST_WINDOW_MS))
	{
		ErrorData *error;
		int64 now;

		outwait_holders(relations, deadline);
		now = clock_monotonic();
		if (now >= deadline)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not lock the tables of jmsq within lock_timeout"),
					errhint("Look for a long transaction in pg_stat_activity, or a prepared one in "
							"pg_prepared_xacts."));
		error = subtransaction_try(
			try_to_lock, &(Attempt){relations, Min(duration_add(now, window_ms), deadline)});
		if (error == NULL)
			break;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
	}
	MemoryContextDelete(round_context);

	/* This is what makes every connection check the version again. */
	foreach (cell, relations)
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
}
