/*
 * launcher.c
 *	  The background process that starts a database's worker when no client would.
 *
 * A worker leaves with its database's last client, and one that connects just then starts no other.
 * A worker also leaves when a command needs its database, and schedules and handlers have to go on
 * afterwards.  The launcher, one for the cluster, watches such databases.  It connects to none, and
 * leaves when it has none to watch or a worker needs its slot.
 *
 * With a preloaded library the launcher is permanent, since that is what has the server start it
 * again after a crash.  It first gives each database with jmsq a worker, which stays for jobs.
 *
 * Before PostgreSQL 17, a template's copy lacks the settings by which a connection starts a worker.
 * So each new database that may have jmsq (peek.c) gets a worker once, which makes the settings
 * (autostart.c).  Any worker that hears of a new database calls the launcher.
 *
 * Users and the manual know this process by its title, "jmsq sentry".
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "session/connection.h"
#include "shmem/launch.h"
#include "shmem/launcher_list.h"
#include "worker/autostart.h"
#include "worker/database_lock.h"
#include "worker/launcher.h"
#include "worker/peek.h"

#define WATCH_INTERVAL_MS 250

/* So few databases are tried at a time that worker slots stay free. */
#define TRIED_PER_ROUND 2

static bool is_permanent;
static bool have_databases_changed = false;

/* OIDs, in TopMemoryContext. */
static List *databases = NIL;
static List *untried = NIL;

PGDLLEXPORT void jmsq_sentry_main(Datum argument);

void
launcher_initialize(void)
{
	BackgroundWorker process = launcher_list_describe();

	/* See launch_is_allowed(). */
	if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
		return;
	process.bgw_main_arg = BoolGetDatum(true);
	RegisterBackgroundWorker(&process);
}

static void
on_database_change(Datum arg, int cache, uint32 hash)
{
	have_databases_changed = true;
}

void
launcher_watch_databases(void)
{
	CacheRegisterSyscacheCallback(DATABASEOID, on_database_change, (Datum) 0);
}

void
launcher_call_for_copies(void)
{
	if (!HAS_LOGIN_TRIGGERS && have_databases_changed)
		launcher_list_call();
	have_databases_changed = false;
}

/* Was it made since the server started?  The catalog has no such time. */
static bool
is_recent(const FormData_pg_database *database)
{
	char *path = psprintf("%s/PG_VERSION", GetDatabasePath(database->oid, database->dattablespace));
	struct stat file;

	return database->oid >= FirstNormalObjectId && stat(path, &file) == 0 &&
		   file.st_mtime >= timestamptz_to_time_t(PgStartTime);
}

/* At server start, templates are left out: their jobs are meant for their copies. */
static bool
should_try(const FormData_pg_database *database)
{
	if (databases != NIL)
		return !HAS_LOGIN_TRIGGERS && !list_member_oid(databases, database->oid);
	if (is_permanent)
		return database->datallowconn && !database->datistemplate;
	return !HAS_LOGIN_TRIGGERS && is_recent(database);
}

static void
read_databases(void)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	List *found = NIL;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		bool is_untried = should_try(database);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		found = lappend_oid(found, database->oid);
		if (is_untried)
			untried = lappend_oid(untried, database->oid);
		MemoryContextSwitchTo(caller);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	list_free(databases);
	databases = found;
}

/* The start of a transaction takes in the invalidations. */
static void
refresh_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;

	StartTransactionCommand();
	while (have_databases_changed || databases == NIL)
	{
		have_databases_changed = false;
		read_databases();
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/* Gives false if it has taken the database off the list. */
static bool
look_after(Oid database)
{
	MemoryContext caller = CurrentMemoryContext;
	bool may_have_jmsq;

	if (!database_lock_try(database))
		return true;
	StartTransactionCommand();
	may_have_jmsq = peek_may_have_jmsq(database);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	if (may_have_jmsq)
		launcher_list_start_worker(database);
	else
		launcher_list_remove(database);
	database_lock_release();
	return may_have_jmsq;
}

static void
on_launcher_exit(int code, Datum argument)
{
	launcher_list_leave();
}

void
jmsq_sentry_main(Datum argument)
{
	MemoryContext round_context =
		AllocSetContextCreate(TopMemoryContext, "jmsq launcher", ALLOCSET_SMALL_SIZES);

	is_permanent = DatumGetBool(argument);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	database_lock_initialize();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	launcher_watch_databases();
	segment_attach();
	before_shmem_exit(on_launcher_exit, (Datum) 0);

	MemoryContextSwitchTo(round_context);
	for (;;)
	{
		List *listed = launcher_list_read(is_permanent);
		ListCell *cell;

		/* In this order, a database is either seen here or made once another can be called. */
		refresh_databases();
		for (int tried = 0; tried < TRIED_PER_ROUND && untried != NIL;
			 untried = list_delete_first(untried))
			if (launcher_list_add(linitial_oid(untried)) && look_after(linitial_oid(untried)))
			{
				listed = lappend_oid(listed, linitial_oid(untried));
				tried++;
			}
		if (listed == NIL && !is_permanent)
			return;
		foreach (cell, listed)
			look_after(lfirst_oid(cell));
		MemoryContextReset(round_context);
		connection_sleep_ms(WATCH_INTERVAL_MS, PG_WAIT_EXTENSION);
	}
}
