/*
 * step.c
 *	  Runs a step of the worker's work in a transaction of its own.
 *
 * The step runs in a subtransaction, so that its failure does not cost the worker its lock on the
 * database: see database_lock.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "shmem/segment.h"
#include "store/version.h"
#include "worker/database_lock.h"
#include "worker/step.h"

static bool has_extension = false;

/* DROP EXTENSION locks the extension before its tables, so doing the same avoids a deadlock. */
static bool
lock_extension(void)
{
	Oid extension = get_extension_oid("jmsq", true);

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid("jmsq", true) == extension && version_is_current();
}

static void
run_transaction(Step step, bool needs_extension)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	BeginInternalSubTransaction(NULL);
	if (needs_extension)
		has_extension = lock_extension();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (has_extension || !needs_extension)
		step();
	PopActiveSnapshot();
	ReleaseCurrentSubTransaction();
	CommitTransactionCommand();
}

static void
recover(void)
{
	HOLD_INTERRUPTS();
	EmitErrorReport();
	FlushErrorState();
	if (GetCurrentTransactionNestLevel() == 2)
	{
		RollbackAndReleaseCurrentSubTransaction();
		CommitTransactionCommand();
	}
	else
		AbortOutOfAnyTransaction();
	RESUME_INTERRUPTS();
}

static bool
try_step(Step step, const char *activity, bool needs_extension)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool succeeded = true;

	pgstat_report_activity(STATE_RUNNING, activity);
	PG_TRY();
	{
		run_transaction(step, needs_extension);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		recover();
		succeeded = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	pgstat_report_activity(STATE_IDLE, NULL);
	return succeeded;
}

/*
 * Whoever waits for the worker to leave may hold a lock that a step needs.  One wait for it times
 * out before the server looks for a deadlock, but a second would not.
 */
bool
step_try(Step step, const char *activity)
{
	return !database_lock_is_in_the_way() && try_step(step, activity, true);
}

bool
step_try_without_extension(Step step, const char *activity)
{
	return try_step(step, activity, false);
}

bool
step_found_extension(void)
{
	return has_extension;
}

int64
step_monotonic_time(TimestampTz time)
{
	TimestampTz now = segment_clock();

	if (time <= now)
		return 0;
	return clock_monotonic() + Min(time - now, USECS_PER_HOUR) + segment_clock_lead();
}

List *
step_append_copy(List *list, const void *item, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(caller);
	return list;
}
