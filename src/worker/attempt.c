/*
 * attempt.c
 *	  Receives one message and gives it to a handler, in one transaction.
 *
 * The transaction holds the message as client mode does, and the function runs in a subtransaction.
 *
 * - If it returns, the transaction acknowledges the message.  Both commit, or neither.
 * - If it fails, only the subtransaction rolls back.  The message is still locked, so it can be
 *   released with the error as its reason before anybody else can take it.
 * - If the process is told to exit, it first does the same, so that the message is paced like any
 *   other that fails.
 * - If the failure is the server's, the message is given back with its attempt refunded.
 * - If the commit fails or the process crashes, all rolls back but the delivery count, as for any
 *   consumer.  The attempt is spent.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/clock.h"
#include "base/duration.h"
#include "lock/locks.h"
#include "ops/handle.h"
#include "ops/receive.h"
#include "ops/settle.h"
#include "session/connection.h"
#include "session/held.h"
#include "session/rights.h"
#include "shmem/waiter.h"
#include "store/replica.h"
#include "tables/handler_failure.h"
#include "worker/attempt.h"
#include "worker/call.h"
#include "worker/database_settings.h"
#include "worker/failure.h"

/* After a server's failure, the message waits longer than the runner, so others get a try. */
#define EXCUSED_MESSAGE_MS 2000
#define EXCUSED_RUNNER_MS 100

typedef struct Taken
{
	Sink sink;
	MemoryContext context;
	TupleDesc descriptor;
	Datum message;
	Receipt receipt;
} Taken;

static Assignment assignment;
static MessageBuilder build_message;

/* The handler's row, in TopMemoryContext, and what its waiter needs. */
static Handler *handler = NULL;
static QueueId queue_id;
static int64 waiter_class;

/* Of the present attempt. */
static bool has_message;
static bool is_excused;
static int64 written_before;
static const Receipt *receipt_in_call = NULL;

/* As in a SECURITY DEFINER function, SET ROLE and SET SESSION AUTHORIZATION are refused. */
static void
begin(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	SetUserIdAndSecContext(assignment.owner, SECURITY_LOCAL_USERID_CHANGE);
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	SetUserIdAndSecContext(assignment.owner, 0);
}

/* Nothing can interrupt this, so it waits for no lock and no standby.  An error only aborts. */
static void
release_at_exit(int code, Datum argument)
{
	if (receipt_in_call == NULL || GetCurrentTransactionNestLevel() < 2)
		return;
	while (GetCurrentTransactionNestLevel() > 1)
		RollbackAndReleaseCurrentSubTransaction();
	lock_refuse_waits(true);
	SetConfigOption("synchronous_commit", "local", PGC_USERSET, PGC_S_SESSION);
	settle_release(receipt_in_call, DELAY_PACED, ENDED_DURING_CALL, true);
	commit();
}

void
attempt_initialize(const Assignment *given, MessageBuilder build)
{
	assignment = *given;
	build_message = build;
	call_initialize();
	before_shmem_exit(release_at_exit, (Datum) 0);
}

void
attempt_join_line(void)
{
	waiter_join_line(queue_id, waiter_class);
}

/*
 * Is the handler still the one that this process was started for?  The row is read each time, and
 * after the receive's snapshot is taken, so no message sent with or after a change gets through.
 */
static bool
is_current(void)
{
	MemoryContext caller = CurrentMemoryContext;
	Handler *stored;

	if (handler == NULL)
		MemoryContextSwitchTo(TopMemoryContext);
	stored = handler_read(assignment.queue);
	MemoryContextSwitchTo(caller);
	if (stored == NULL || stored->revision != assignment.revision)
		return false;
	if (handler == NULL)
		handler = stored;
	return true;
}

/*
 * ALTER ROLE ... SET reaches only a new process.  Its catalog has no cache to watch, but its commit
 * does send an invalidation, so nothing has changed while none at all has come.
 */
static bool
has_current_settings(void)
{
	static uint64 checked_at = PG_UINT64_MAX;

	AcceptInvalidationMessages();
	if (checked_at == SharedInvalidMessageCounter)
		return true;
	checked_at = SharedInvalidMessageCounter;
	return database_settings_version(assignment.owner) == assignment.settings_version;
}

static void
put_message(Sink *sink, const Output *output)
{
	Taken *taken = (Taken *) sink;
	MemoryContext caller = MemoryContextSwitchTo(taken->context);

	has_message = true;
	taken->receipt = *output->receipt;
	taken->message = build_message(output, taken->descriptor);
	MemoryContextSwitchTo(caller);
}

static void
take(Taken *taken)
{
	TakeRequest request = {.mode = ACK_CLIENT, .max_messages = 1, .sink = &taken->sink};

	*taken = (Taken){
		{put_message}, CurrentMemoryContext, lookup_rowtype_tupdesc(handle_message_type(), -1)};
	request.filter = filter_compile(handler->selector);
	queue_id = destination_id(handler->destination);
	waiter_class = filter_tag(request.filter);
	receive_messages(handler->destination, &request, 0);
	ReleaseTupleDesc(taken->descriptor);
	if (!has_message)
		return;

	waiter_leave(request.took_overdue);

	/* So that jmsq.acknowledge() and jmsq.recover() in the handler leave this message alone. */
	held_remove(taken->receipt.token);
}

static void
log_failure(const ErrorData *error)
{
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("jmsq handler of \"%s\" failed: %s", handler->destination, error->message),
			error->detail != NULL ? errdetail_internal("%s", error->detail) : 0,
			error->context != NULL ? errcontext("%s", error->context) : 0);
}

/* Decides whether it is excused, and gives it in words. */
static char *
note_failure(const ErrorData *error)
{
	char *reason = failure_describe(error);
	Blame blame = has_message ? BLAME_CALL : BLAME_SETUP;

	is_excused = failure_is_the_servers(error, written_before);
	handler_failure_note(assignment.queue, assignment.revision, reason,
						 is_excused ? BLAME_SERVER : blame);
	return reason;
}

/* The message is not to blame if the function or a right went while it was being handled. */
static void
give_back(const Receipt *receipt, const ErrorData *error)
{
	AcceptInvalidationMessages();
	if (handle_judge(handler).problem == NULL)
	{
		char *reason = note_failure(error);

		log_failure(error);
		if (is_excused)
			settle_excuse(receipt, EXCUSED_MESSAGE_MS);
		else
			settle_release(receipt, DELAY_PACED, reason, true);
		return;
	}

	/* The owner may have lost the right to do even this.  No user's code runs from here on. */
	if ((rights_on(assignment.owner, handler->destination) & RIGHT_RECEIVE) == 0)
		SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
							   SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	settle_release(receipt, 0, NULL, false);
}

/* Without this right the acknowledgement would fail, and spend the attempt. */
static void
check_can_settle(void)
{
	AcceptInvalidationMessages();
	rights_require(handler->destination, RIGHT_RECEIVE);
}

/* A call is one statement, but the server times only those that a client sends. */
static void
limit_time(Call *call)
{
	bool is_owners = StatementTimeout > 0 && StatementTimeout < handler->timeout_ms;

	call->timeout_ms = is_owners ? StatementTimeout : handler->timeout_ms;
	call->limit = is_owners ? "statement timeout" : "its timeout";
	call->deadline = duration_add(clock_monotonic(), call->timeout_ms);
}

static void
deliver(const Taken *taken, Oid function)
{
	Call call = {.function = function, .message = taken->message, .check = check_can_settle};
	ErrorData *error;

	limit_time(&call);
	runner_slot_report(assignment.ticket, (RunnerReport){RUNNER_BUSY, call.deadline});
	receipt_in_call = &taken->receipt;
	error = call_handler(&call);
	receipt_in_call = NULL;
	runner_slot_report(assignment.ticket, (RunnerReport){RUNNER_BUSY, NO_DEADLINE});

	/* The handler may have rejected or released the message itself. */
	if (error == NULL)
		settle_ack(&taken->receipt, 1, true);
	else
		give_back(&taken->receipt, error);
}

static AttemptResult
receive_and_deliver(void)
{
	static bool has_received = false;
	HandlerVerdict verdict;
	Taken taken;

	if (!is_current() || !has_current_settings() || replica_is_subscriber())
		return ATTEMPT_STOPPED;

	/* This process serves no other handler, so the loan need not end. */
	rights_lend(&handler->stored_owner, handler->destination, RIGHTS_OF_HANDLER);
	verdict = handle_judge(handler);
	if (verdict.problem != NULL)
		return ATTEMPT_STOPPED;

	pgstat_report_activity(STATE_RUNNING, psprintf("handling \"%s\"", handler->destination));
	connection_begin_write("a jmsq handler");
	take(&taken);
	if (!has_received)
		handler_failure_end_setup(assignment.queue, assignment.revision);
	has_received = true;
	if (!has_message)
		return ATTEMPT_NO_MESSAGE;
	deliver(&taken, verdict.function);
	return ATTEMPT_MADE;
}

static void
recover(void)
{
	ErrorData *error = CopyErrorData();

	receipt_in_call = NULL;
	HOLD_INTERRUPTS();
	EmitErrorReport();
	FlushErrorState();
	AbortOutOfAnyTransaction();
	RESUME_INTERRUPTS();
	begin();
	note_failure(error);
	commit();
	FreeErrorData(error);
}

AttemptResult
attempt_make(void)
{
	volatile AttemptResult result = ATTEMPT_FAILED;

	connection_reload_settings();
	has_message = is_excused = false;
	written_before = failure_bytes_written();
	PG_TRY();
	{
		begin();
		result = receive_and_deliver();
		commit();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		recover();
		result = has_message ? ATTEMPT_MADE : ATTEMPT_FAILED;
	}
	PG_END_TRY();
	if (has_message)
		call_clear_session();
	if (is_excused)
		pg_usleep(EXCUSED_RUNNER_MS * USECS_PER_MSEC);
	return result;
}
