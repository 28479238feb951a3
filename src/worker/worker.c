/*
 * worker.c
 *	  The background worker that sends notifications and does upkeep for one database.
 *
 * The first jmsq call starts it, and it leaves soon after the database's last client, since it
 * would block DROP DATABASE.  This file is its life as a process; tasks.c is its work.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/duration.h"
#include "session/connection.h"
#include "shmem/agenda.h"
#include "shmem/waiter.h"
#include "worker/tasks.h"

/* It leaves after two checks, at least this far apart, that find no client. */
#define LINGER_MS 400

static bool has_office = false;

PGDLLEXPORT void jmsq_worker_main(Datum argument);

static void
sleep_until_work(uint32 wait_event)
{
	TimestampTz until = tasks_next_time();

	if (until > segment_clock())
	{
		pgstat_report_stat(false);
		connection_sleep(until, wait_event);
	}
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/* Waiters then look for themselves. */
static void
leave_office(void)
{
	has_office = false;
	agenda_leave_office();
	waiter_wake_database();
}

/* Clients that only listen make no call that would start a successor. */
static void
on_worker_exit(int code, Datum argument)
{
	if (!has_office)
		return;
	leave_office();
	if (CountDBConnections(MyDatabaseId) > 0)
		agenda_ensure_worker();
}

/* A client that comes as the worker leaves may have seen it in office, so it looks once more. */
static bool
is_needed(TimestampTz now)
{
	static TimestampTz check_at = TIME_PAST;
	static bool was_alone = false;
	bool is_alone;

	if (now < check_at)
		return true;
	check_at = duration_add(now, LINGER_MS);
	is_alone = CountDBConnections(MyDatabaseId) == 0;
	if (is_alone && was_alone)
	{
		leave_office();
		has_office = CountDBConnections(MyDatabaseId) > 0 && agenda_take_office();
		if (!has_office && tasks_found_extension())
			agenda_ask_for_watch();
	}
	was_alone = is_alone;
	return has_office;
}

static void
override_settings(void)
{
	static const char *const overrides[][2] = {
		{"application_name", "jmsq worker"},
		{"search_path", "pg_catalog"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"jmsq.use_hints", "on"},
#if PG_VERSION_NUM >= 170000
		{"transaction_timeout", "0"},
#endif

		/* Whoever acts on a move flushes it, and a lost one is made again. */
		{"synchronous_commit", "local"},

		/* One blocked chore must not hold up all notifications. */
		{"lock_timeout", "500ms"},
	};

	for (size_t i = 0; i < lengthof(overrides); i++)
		SetConfigOption(overrides[i][0], overrides[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

void
jmsq_worker_main(Datum argument)
{
	MemoryContext loop_context =
		AllocSetContextCreate(TopMemoryContext, "jmsq worker", ALLOCSET_DEFAULT_SIZES);
	uint32 wait_event = WaitEventExtensionNew("JmsqWorkerMain");

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(argument), InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	override_settings();

	connection_attach();
	before_shmem_exit(on_worker_exit, (Datum) 0);
	has_office = agenda_take_office();

	while (has_office && is_needed(segment_clock()))
	{
		MemoryContextSwitchTo(loop_context);
		MemoryContextReset(loop_context);
		tasks_run(segment_clock());
		sleep_until_work(wait_event);
	}
}
