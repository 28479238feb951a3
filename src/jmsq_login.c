/*
 * jmsq_login.c
 *	  A library of its own, which each new connection loads.  It starts the database's worker.
 *
 * sql/functions/autostart.sql says how it comes to be loaded.  An error here would refuse the
 * connection, so it does next to nothing, and leaves it to the worker to load jmsq itself.
 *
 * It also shows jmsq a REASSIGN OWNED, which fires no event trigger that could load the library.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "tcop/utility.h"

#include "base/presence.h"

/* The connection waits about this long at most, so that its first call starts no second worker. */
#define PATIENCE_MS 500

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void);
#endif

typedef void (*ReassignGuard)(const ReassignOwnedStmt *command);

static ProcessUtility_hook_type next_utility_hook;

static void
on_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *receiver, QueryCompletion *completion)
{
	if (IsA(statement->utilityStmt, ReassignOwnedStmt))
	{
		ReassignGuard guard =
			(ReassignGuard) load_external_function("jmsq", "jmsq_guard_reassign", false, NULL);

		/* The session may have loaded an older release. */
		if (guard != NULL)
			guard((ReassignOwnedStmt *) statement->utilityStmt);
	}
	(next_utility_hook != NULL ? next_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment, receiver, completion);
}

static bool
try_lock(PresenceLock lock)
{
	LOCKTAG tag = presence_tag(lock);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

static void
unlock(PresenceLock lock)
{
	LOCKTAG tag = presence_tag(lock);

	LockRelease(&tag, ExclusiveLock, true);
}

static bool
has_worker(void)
{
	if (!try_lock(PRESENCE_WORKER))
		return true;
	unlock(PRESENCE_WORKER);
	return false;
}

/* If the server has no slot, the next connection tries again. */
static void
start_worker(void)
{
	BackgroundWorker process = {
		.bgw_name = "jmsq worker",
		.bgw_type = "jmsq worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "jmsq",
		.bgw_function_name = "jmsq_worker_main",
		.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId),
	};
	BackgroundWorkerHandle *handle;
	pid_t pid;

	if (!RegisterDynamicBackgroundWorker(&process, &handle))
		return;
	for (int ms = 0; ms < PATIENCE_MS; ms++)
	{
		if (has_worker() || GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED)
			break;
		pg_usleep(1000);
	}
}

void
_PG_init(void)
{
	/* See launch_is_allowed(). */
	if (MyBackendType != B_BACKEND || IsBinaryUpgrade || RecoveryInProgress())
		return;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	if (!try_lock(PRESENCE_STARTER))
		return;
	if (!has_worker())
		start_worker();
	unlock(PRESENCE_STARTER);
}
