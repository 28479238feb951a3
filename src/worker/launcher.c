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
 * again after a crash.  It first gives each database a worker, which stays if it finds jobs.
 *
 * Users and the manual know this process by its title, "jmsq sentry".
 */
#include "postgres.h"

#include <unistd.h>

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_tablespace.h"
#include "common/relpath.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "session/connection.h"
#include "shmem/launch.h"
#include "shmem/launcher_list.h"
#include "worker/database_lock.h"
#include "worker/launcher.h"

#define WATCH_INTERVAL_MS 250
#define RESTART_SECONDS 5

/* At server start, so few databases are tried at a time that worker slots stay free. */
#define TRIED_PER_ROUND 2

PGDLLEXPORT void jmsq_sentry_main(Datum argument);

void
launcher_initialize(void)
{
	BackgroundWorker process = launch_describe("sentry", true);

	/* See launch_is_allowed(). */
	if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
		return;
	process.bgw_main_arg = BoolGetDatum(true);
	process.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&process);
}

/* Templates are left out: their jobs are meant for their copies. */
static List *
list_databases(void)
{
	List *databases = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	StartTransactionCommand();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	MemoryContextSwitchTo(TopMemoryContext);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (database->datallowconn && !database->datistemplate && database->datconnlimit >= -1)
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	return databases;
}

/* It may have been moved to another tablespace since its worker left. */
static bool
database_exists(Oid database)
{
	bool exists = access(GetDatabasePath(database, DEFAULTTABLESPACE_OID), F_OK) == 0;
	DIR *tablespaces = exists ? NULL : AllocateDir("pg_tblspc");
	const struct dirent *entry;

	while (!exists && (entry = ReadDir(tablespaces, "pg_tblspc")) != NULL)
		exists = OidIsValid(atooid(entry->d_name)) &&
				 access(GetDatabasePath(database, atooid(entry->d_name)), F_OK) == 0;
	FreeDir(tablespaces);
	return exists;
}

static void
look_after(Oid database)
{
	if (!database_lock_try(database))
		return;
	if (database_exists(database))
		launcher_list_start_worker(database);
	else
		launcher_list_remove(database);
	database_lock_release();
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
	bool is_permanent = DatumGetBool(argument);
	List *untried = NIL;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	database_lock_initialize();
	if (is_permanent)
		untried = list_databases();
	segment_attach();
	before_shmem_exit(on_launcher_exit, (Datum) 0);

	MemoryContextSwitchTo(round_context);
	for (;;)
	{
		List *listed;
		ListCell *cell;

		for (int i = 0; i < TRIED_PER_ROUND && untried != NIL; i++)
		{
			launcher_list_add(linitial_oid(untried));
			untried = list_delete_first(untried);
		}
		listed = launcher_list_read(is_permanent);
		if (listed == NIL && !is_permanent)
			return;
		foreach (cell, listed)
			look_after(lfirst_oid(cell));
		MemoryContextReset(round_context);
		connection_sleep_ms(WATCH_INTERVAL_MS, PG_WAIT_EXTENSION);
	}
}
