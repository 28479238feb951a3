/*
 * runner.c
 *	  The background process that runs one handler, as its owner.
 *
 * A runner serves one handler all its life, so no handler ever meets what another has left in a
 * process.  Between messages it waits in the queue's line like any consumer.  It exits when it has
 * been idle for a while, when the worker asks it to, or when the handler changes or cannot run.
 *
 * Users and the manual know this process by its title, "jmsq handler".
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/duration.h"
#include "session/connection.h"
#include "shmem/launch.h"
#include "shmem/waiter.h"
#include "worker/database_settings.h"
#include "worker/identity.h"
#include "worker/runner.h"

#define IDLE_MS 5000

/* What a runner is told, in bgw_extra. */
typedef struct Orders
{
	Assignment assignment;
	Oid database;
	bool can_log_in;
} Orders;

StaticAssertDecl(sizeof(Orders) <= BGW_EXTRALEN, "a runner's orders must fit in bgw_extra");

BackgroundWorkerHandle *
runner_start(const Handler *handler, RunnerTicket ticket)
{
	BackgroundWorker process = launch_describe("handler", true);
	Orders orders = {{handler->queue, handler->revision, handler->owner, ticket,
					  database_settings_version(handler->owner)},
					 MyDatabaseId,
					 identity_can_log_in(handler->owner)};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	BackgroundWorkerHandle *handle = NULL;

	memcpy(process.bgw_extra, &orders, sizeof(orders));
	process.bgw_notify_pid = MyProcPid;
	RegisterDynamicBackgroundWorker(&process, &handle);
	MemoryContextSwitchTo(caller);
	return handle;
}

/* Gives false if the runner should leave instead of looking again. */
static bool
wait_for_message(RunnerTicket ticket, int64 until)
{
	runner_slot_report(ticket, (RunnerReport){RUNNER_IDLE, NO_DEADLINE});
	pgstat_report_activity(STATE_IDLE, NULL);

	while (!waiter_is_woken())
	{
		int64 left = until - clock_monotonic();

		if (left <= 0 || runner_slot_should_leave(ticket))
			return false;
		connection_sleep_ms(left / USECS_PER_MSEC + 1, waiter_event());
	}
	waiter_rearm();
	return true;
}

/* It joins the line and then looks once more, so a message that comes in between is not missed. */
static AttemptResult
handle_next(RunnerTicket ticket)
{
	AttemptResult result = attempt_make();
	int64 until;

	if (result != ATTEMPT_NO_MESSAGE)
		return result;
	until = duration_add(clock_monotonic(), IDLE_MS);
	attempt_join_line();
	do
		result = attempt_make();
	while (result == ATTEMPT_NO_MESSAGE && wait_for_message(ticket, until));
	return result;
}

void
runner_main(MessageBuilder build)
{
	AttemptResult result = ATTEMPT_MADE;
	Orders orders;
	RunnerTicket ticket;

	memcpy(&orders, MyBgworkerEntry->bgw_extra, sizeof(orders));
	ticket = orders.assignment.ticket;
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	identity_connect(orders.database, orders.assignment.owner, orders.can_log_in);
	connection_attach();
	attempt_initialize(&orders.assignment, build);

	while (result == ATTEMPT_MADE && !runner_slot_should_leave(ticket))
	{
		result = handle_next(ticket);
		pgstat_report_stat(false);
	}

	/* It may have been woken for a message that it must leave to others. */
	waiter_leave(result == ATTEMPT_STOPPED);
	runner_slot_report(
		ticket,
		(RunnerReport){result == ATTEMPT_FAILED ? RUNNER_FAILED : RUNNER_DONE, NO_DEADLINE});
}
