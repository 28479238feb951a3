/*
 * connection.c
 *	  A connection's use of jmsq, from its first call to its exit or DISCARD ALL.
 */
#include "postgres.h"

#include <limits.h>

#include "access/xact.h"
#include "libpq/libpq.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/inval.h"

#include "base/random.h"
#include "session/connection.h"
#include "session/held.h"
#include "session/transaction.h"
#include "shmem/launch.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"
#include "store/replica.h"
#include "store/version.h"
#include "tables/delivery.h"

void (*connection_write_hook)(void) = NULL;

static ProcessUtility_hook_type next_utility_hook;
static bool attached = false;
static bool has_changed_jobs = false;

void
connection_end_token(void)
{
	if (liveness_my_token() == 0)
		return;
	liveness_end();
	held_abandon();
	transaction_end_holder_epoch();
}

static void
on_exit_of_process(int code, Datum arg)
{
	/* The server would do this a little later, when shared memory is out of reach. */
	AbortOutOfAnyTransaction();

	waiter_leave(true);
	connection_end_token();
	worker_state_leave();
}

static void
on_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *receiver, QueryCompletion *completion)
{
	Node *command = statement->utilityStmt;
	bool discards_all =
		IsA(command, DiscardStmt) && ((DiscardStmt *) command)->target == DISCARD_ALL;

	if (IsA(command, TransactionStmt))
		transaction_note_command((TransactionStmt *) command);

	/* A ROLLBACK inside a procedure frees the statement, so it is not looked at after this. */
	(next_utility_hook != NULL ? next_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment, receiver, completion);
	if (discards_all)
		connection_end_token();
}

/* No callback follows COMMIT PREPARED.  The worker notices that when it refreshes its jobs. */
static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT && has_changed_jobs)
		worker_state_announce_jobs();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		has_changed_jobs = false;
}

void
connection_announce_jobs(void)
{
	has_changed_jobs = true;
}

void
connection_initialize(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

void
connection_attach(void)
{
	if (attached)
		return;
	segment_attach();
	before_shmem_exit(on_exit_of_process, (Datum) 0);
	worker_state_join();
	attached = true;
}

void
connection_begin_read(void)
{
	connection_attach();
	AcceptInvalidationMessages();
	version_require_current();
	if (launch_is_allowed())
		launch_ensure_worker();
}

void
connection_begin_write(const char *function)
{
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	delivery_check_settings();
	connection_begin_read();
	replica_prevent_command(function);
	if (connection_write_hook != NULL)
		connection_write_hook();
}

ConnectionToken
connection_token(void)
{
	if (liveness_my_token() == 0)
		liveness_begin(random_token());
	return liveness_my_token();
}

static bool
can_watch_client(void)
{
	return MyProcPort != NULL && WaitEventSetCanReportClosed();
}

static void
lose_client(void)
{
	ClientConnectionLost = true;
	InterruptPending = true;
}

void
connection_sleep_ms(long ms, uint32 wait_event)
{
	long timeout = Min(Max(ms, 0), INT_MAX);

	if (can_watch_client())
	{
		WaitEvent event;

		/* Every user of this set says anew what it wants of the socket. */
		ModifyWaitEvent(FeBeWaitSet, FeBeWaitSetSocketPos, WL_SOCKET_CLOSED, NULL);
		if (WaitEventSetWait(FeBeWaitSet, timeout, &event, 1, wait_event) == 1)
		{
			if (event.events & WL_POSTMASTER_DEATH)
				proc_exit(1);
			if (event.events & WL_SOCKET_CLOSED)
				lose_client();
		}
	}
	else
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout,
						 wait_event);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

void
connection_check_client(void)
{
	if (can_watch_client() && !pq_check_connection())
		lose_client();
	CHECK_FOR_INTERRUPTS();
}

bool
connection_reload_settings(void)
{
	if (!ConfigReloadPending)
		return false;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	return true;
}
