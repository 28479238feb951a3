/*
 * call.c
 *	  Calls a handler's function, within a time limit, and lets nothing of the call linger.
 *
 * All of the user's code runs inside the call's subtransaction: deferred triggers are fired there,
 * and cursors closed, so the commit has none left to run.  The session is then cleared as by
 * DISCARD ALL, except that cached plans stay.  The server itself refuses LISTEN in a background
 * process.
 *
 * The server's timers follow the wall clock, so the worker keeps the time, and signals.  A signal
 * can arrive when a later call has begun, which is why the deadline is checked again here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/subtransaction.h"
#include "session/connection.h"
#include "session/held.h"
#include "shmem/runner_slot.h"
#include "store/store.h"
#include "worker/call.h"

static volatile int64 deadline = NO_DEADLINE;
static volatile sig_atomic_t has_timed_out = false;

/* Has the call made a temporary destination, or attached to a subscription? */
static bool may_have_attached = false;

static void
cancel(void)
{
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

static void
on_time_is_up(SIGNAL_ARGS)
{
	int saved_errno = errno;

	if (clock_monotonic() >= deadline)
	{
		has_timed_out = true;
		cancel();
	}
	errno = saved_errno;
}

/* An EXCEPTION block that traps the cancellation is cancelled in its turn, and so on outward. */
static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && has_timed_out && deadline != NO_DEADLINE)
		cancel();
}

void
call_initialize(void)
{
	pqsignal(SIGNAL_TIME_IS_UP, on_time_is_up);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

static void
invoke(const Call *call)
{
	LOCAL_FCINFO(fcinfo, 1);
	FmgrInfo *function = palloc(sizeof(FmgrInfo));
	PgStat_FunctionCallUsage usage;

	InvokeFunctionExecuteHook(call->function);
	fmgr_info(call->function, function);
	InitFunctionCallInfoData(*fcinfo, function, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){call->message, false};

	/* A STABLE function uses this snapshot, and must see all that the sender committed. */
	PushActiveSnapshot(GetTransactionSnapshot());
	pgstat_init_function_usage(fcinfo, &usage);
	FunctionCallInvoke(fcinfo);
	pgstat_end_function_usage(&usage, true);
	PopActiveSnapshot();
}

/*
 * The transaction has queued no trigger of its own, so those that are fired are the call's.  The
 * clock stops before an error goes further, or the call's rollback would renew the cancellation.
 */
static void
invoke_until_deadline(const Call *call)
{
	deadline = call->deadline;
	PG_TRY();
	{
		invoke(call);
		CommandCounterIncrement();
		AfterTriggerFireDeferred();
	}
	PG_FINALLY();
	{
		deadline = NO_DEADLINE;
		if (has_timed_out)
			QueryCancelPending = false;
	}
	PG_END_TRY();
}

static void
run(void *argument)
{
	const Call *call = argument;
	uint64 attachments = store_generation(STORE_ATTACHMENT);
	int settings_level = NewGUCNestLevel();

	/* A rollback then frees all that the function has allocated. */
	MemoryContextSwitchTo(CurTransactionContext);
	invoke_until_deadline(call);
	if (has_timed_out)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("canceling handler"));

	AtEOXact_GUC(false, settings_level);
	PortalHashTableDeleteAll();
	ResetTempTableNamespace();
	CommandCounterIncrement();
	may_have_attached = store_generation(STORE_ATTACHMENT) != attachments;
	call->check();
}

ErrorData *
call_handler(Call *call)
{
	ErrorData *error;

	has_timed_out = false;
	error = subtransaction_try(run, call);
	if (error != NULL && has_timed_out)
	{
		error->sqlerrcode = ERRCODE_QUERY_CANCELED;
		error->message = psprintf("canceling handler due to %s of %lld ms", call->limit,
								  (long long) call->timeout_ms);
	}
	return error;
}

/* Ending the token has every consumer look at held messages again, so it is not done idly. */
void
call_clear_session(void)
{
	DropAllPreparedStatements();
	ResetSequenceCaches();
	LockReleaseSession(USER_LOCKMETHOD);
	if (may_have_attached || held_count() > 0)
		connection_end_token();
	may_have_attached = false;
}
