/*
 * worker.c
 *	  The background worker that notifies, does maintenance and runs the jobs of one database.
 *
 * A new connection starts it (jmsq_login.c), or else a jmsq call.  It stays while the database has
 * clients, schedules or handlers, unless a command needs the database.  This file is its life as a
 * process; tasks.c, jobs.c and periodic.c are its work.  "Jobs" are schedules and handlers.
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

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "session/connection.h"
#include "shmem/launch.h"
#include "shmem/launcher_list.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"
#include "worker/barriers.h"
#include "worker/database_lock.h"
#include "worker/database_settings.h"
#include "worker/jobs.h"
#include "worker/periodic.h"
#include "worker/runner_pool.h"
#include "worker/step.h"
#include "worker/tasks.h"

/* How often it checks whether it should leave. */
#define CHECK_INTERVAL_MS 200

/* It leaves after so many checks in a row that find no need for it. */
#define LINGER_CHECKS 3

/* When it has to leave, a handler gets this long to finish its message. */
#define GRACE_MS 1000

static bool is_registered = false;

PGDLLEXPORT void jmsq_worker_main(Datum argument);

static bool
has_clients(void)
{
	return CountDBConnections(MyDatabaseId) > 0;
}

/* Waiters then look for themselves. */
static void
unregister(int64 grace_ms)
{
	runner_pool_stop(grace_ms);
	is_registered = false;
	launch_unregister();
	waiter_wake_database();
}

/* Clients that only listen make no call that would start a successor, and nor do jobs. */
static void
on_worker_exit(int code, Datum argument)
{
	if (!is_registered)
		return;

	unregister(0);
	if (has_clients())
		launch_ensure_worker();
	else if (worker_state_jobs_status() != JOBS_NONE || barriers_need_worker())
		launcher_list_request();
}

/* Without the extension, only a client that has used jmsq here can be about to create it. */
static bool
is_needed(void)
{
	return worker_state_jobs_status() != JOBS_NONE || barriers_need_worker() ||
		   (has_clients() && (step_found_extension() || worker_state_member_count() > 1));
}

/* A client that comes as the worker leaves may have seen it registered, so it looks once more. */
static void
leave_if_unneeded(void)
{
	static int idle_checks = 0;

	idle_checks = is_needed() ? 0 : idle_checks + 1;
	if (idle_checks < LINGER_CHECKS || !jobs_refresh() || !barriers_refresh() || is_needed())
		return;
	unregister(GRACE_MS);
	is_registered = is_needed() && launch_register();
	if (!is_registered && step_found_extension())
		launcher_list_request();
}

static void
check_whether_to_leave(void)
{
	if (database_lock_is_wanted() || database_settings_need_restart())
	{
		unregister(GRACE_MS);
		launcher_list_request();
	}
	else
	{
		database_lock_show_presence();
		leave_if_unneeded();
	}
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

		/* One blocked task must not hold up all notifications. */
		{"lock_timeout", "500ms"},
	};

	for (size_t i = 0; i < lengthof(overrides); i++)
		SetConfigOption(overrides[i][0], overrides[i][1], PGC_SUSET, PGC_S_OVERRIDE);
}

static void
sleep_until(int64 time, uint32 wait_event)
{
	int64 left = time - clock_monotonic();

	if (left > 0)
	{
		pgstat_report_stat(false);
		connection_sleep_ms((left + USECS_PER_MSEC - 1) / USECS_PER_MSEC, wait_event);
	}
	CHECK_FOR_INTERRUPTS();
}

static void
work(uint32 wait_event)
{
	MemoryContext loop_context =
		AllocSetContextCreate(TopMemoryContext, "jmsq worker", ALLOCSET_DEFAULT_SIZES);
	int64 check_at = duration_add(clock_monotonic(), CHECK_INTERVAL_MS);

	while (is_registered)
	{
		int64 jobs_at;
		int64 barriers_at;
		int64 periodic_at;
		int64 tasks_at;

		MemoryContextSwitchTo(loop_context);
		MemoryContextReset(loop_context);
		if (connection_reload_settings())
			jobs_refresh();
		tasks_run();
		jobs_at = jobs_run();
		barriers_at = barriers_run();
		periodic_at = periodic_run();
		periodic_at = Min(periodic_at, barriers_at);
		tasks_at = tasks_next_time();
		sleep_until(Min(Min(check_at, jobs_at), Min(periodic_at, tasks_at)), wait_event);

		if (clock_monotonic() >= check_at)
		{
			check_at = duration_add(clock_monotonic(), CHECK_INTERVAL_MS);
			check_whether_to_leave();
		}
	}
}

void
jmsq_worker_main(Datum argument)
{
	Oid database = DatumGetObjectId(argument);
	uint32 wait_event = WaitEventExtensionNew("JmsqWorkerMain");

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	database_lock_initialize();
	while (!database_lock_try(database))
		connection_sleep_ms(CHECK_INTERVAL_MS, wait_event);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
	override_settings();

	connection_attach();
	before_shmem_exit(on_worker_exit, (Datum) 0);
	is_registered = launch_register();
	database_lock_show_presence();
	work(wait_event);
}
