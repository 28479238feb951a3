/*
 * runner_pool.c
 *	  The processes that the worker has started for handlers: their time limits and their ends.
 *
 * The worker's latch is set when a runner starts, exits, or turns idle or busy.  It is not set for
 * each call of a busy runner: that call's deadline is later than the one before, for which the
 * worker wakes up anyway.
 *
 * Only the worker keeps the time for runners, so none outlives it.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/settings.h"
#include "session/connection.h"
#include "worker/call.h"
#include "worker/runner.h"
#include "worker/runner_pool.h"
#include "worker/step.h"

/* A call that is cancelled and goes on for this long costs its process. */
#define KILL_AFTER_MS 1000

/* Between two calls a runner has no deadline, so the worker has to look again. */
#define BETWEEN_CALLS_MS 20

#define RETRY_SLOT_MS 100
#define ASK_FOR_ROOM_MS 500
#define STOP_POLL_MS 10
#define STOP_PATIENCE_MS 5000

/* In TopMemoryContext. */
static List *runners = NIL;

static int64 no_slot_until = 0;

List *
runner_pool_list(void)
{
	return runners;
}

bool
runner_pool_has_room(void)
{
	return list_length(runners) < settings.max_handler_workers &&
		   no_slot_until <= clock_monotonic() && !runner_slot_is_wanted_elsewhere();
}

bool
runner_pool_start(const Handler *handler)
{
	Runner runner = {.queue = handler->queue,
					 .revision = handler->revision,
					 .started_at = clock_monotonic(),
					 .report = {RUNNER_STARTING, NO_DEADLINE}};

	if (runner_slot_claim(handler->queue, &runner.ticket))
	{
		runner.handle = runner_start(handler, runner.ticket);
		if (runner.handle == NULL)
			runner_slot_free(runner.ticket);
	}
	if (runner.handle != NULL)
		runners = step_append_copy(runners, &runner, sizeof(Runner));
	else
		no_slot_until = duration_add(runner.started_at, RETRY_SLOT_MS);
	runner_slot_ask_for_room(runners == NIL ? duration_add(runner.started_at, ASK_FOR_ROOM_MS) : 0);
	return runner.handle != NULL;
}

static const char *
explain_exit(const Runner *runner)
{
	if (runner->report.state == RUNNER_STARTING)
		return "58000: the handler's process could not start; see the server's log";
	if (runner->report.deadline == NO_DEADLINE)
		return NULL;
	if (runner->report.deadline == runner->signalled_for)
		return "57014: the handler ignored its timeout, so its process was ended";
	return ENDED_DURING_CALL;
}

/* Gives the time at which to look at it again. */
static int64
enforce_deadline(Runner *runner, pid_t pid, int64 now)
{
	int64 deadline = runner->report.deadline;

	if (deadline == NO_DEADLINE && runner->report.state == RUNNER_BUSY)
		return duration_add(now, BETWEEN_CALLS_MS);
	if (now < deadline)
		return deadline;
	if (runner->signalled_for != deadline)
	{
		runner->signalled_for = deadline;
		runner->kill_at = duration_add(now, KILL_AFTER_MS);
	}

	/* It is repeated, since the first may come before the runner has noted its own deadline. */
	if (now < runner->kill_at)
		kill(pid, SIGNAL_TIME_IS_UP);
	else
		TerminateBackgroundWorker(runner->handle);
	return duration_add(now, BETWEEN_CALLS_MS);
}

int64
runner_pool_supervise(RunnerExit on_exit)
{
	int64 now = clock_monotonic();
	int64 next = no_slot_until > now ? no_slot_until : NO_DEADLINE;
	ListCell *cell;

	foreach (cell, runners)
	{
		Runner *runner = lfirst(cell);
		pid_t pid;
		BgwHandleStatus status = GetBackgroundWorkerPid(runner->handle, &pid);

		/* In this order, the report of a runner that has gone is its last. */
		runner->report = runner_slot_read(runner->ticket);
		if (status == BGWH_STARTED)
		{
			int64 look_at = enforce_deadline(runner, pid, now);

			next = Min(next, look_at);
		}
		else if (status == BGWH_STOPPED)
		{
			runners = foreach_delete_current(runners, cell);
			runner_slot_free(runner->ticket);
			no_slot_until = 0;
			if (on_exit != NULL)
				on_exit(runner, explain_exit(runner));
			pfree(runner->handle);
			pfree(runner);
		}
	}
	return next;
}

/* One that is still starting may be waiting behind the very command that the worker leaves for. */
void
runner_pool_stop(int64 grace_ms)
{
	int64 kill_at = duration_add(clock_monotonic(), grace_ms);
	int64 give_up_at = duration_add(kill_at, STOP_PATIENCE_MS);

	while (runners != NIL && clock_monotonic() < give_up_at)
	{
		foreach_ptr (const Runner, runner, runners)
		{
			runner_slot_set_should_leave(runner->ticket, true);
			if (runner->report.state == RUNNER_STARTING || clock_monotonic() >= kill_at)
				TerminateBackgroundWorker(runner->handle);
		}
		connection_sleep_ms(STOP_POLL_MS, PG_WAIT_EXTENSION);
		runner_pool_supervise(NULL);
	}
	foreach_ptr (const Runner, runner, runners)
		runner_slot_free(runner->ticket);
	runners = NIL;
}
