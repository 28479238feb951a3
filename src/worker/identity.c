/*
 * identity.c
 *	  Connects a runner to its database as the handler's owner, with that role's settings.
 *
 * The owner need not have LOGIN or CONNECT.  From PostgreSQL 17 on, a background process can ask to
 * be spared those checks.  Before, one whose owner would fail them connects as a superuser, and
 * gives that up as by SET SESSION AUTHORIZATION.  There is no way back from there: the owner is
 * also what RESET returns to, and the server refuses to change the user at all during a call (see
 * begin() in attempt.c), in parallel workers too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_proc.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/acl.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "worker/identity.h"

/* No setting of the role's can then make it another. */
static void
fix_user(Oid role)
{
	SetConfigOption("session_authorization", GetUserNameFromId(role, false), PGC_BACKEND,
					PGC_S_OVERRIDE);
	SetConfigOption("role", "none", PGC_BACKEND, PGC_S_OVERRIDE);
}

#if PG_VERSION_NUM >= 170000

bool
identity_can_log_in(Oid role)
{
	return true;
}

static void
log_in(Oid database, Oid role, bool can_log_in)
{
	BackgroundWorkerInitializeConnectionByOid(
		database, role, BGWORKER_BYPASS_ALLOWCONN | BGWORKER_BYPASS_ROLELOGINCHECK);
}

#else

bool
identity_can_log_in(Oid role)
{
	HeapTuple tuple = SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(role));

	return HeapTupleIsValid(tuple) && ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin &&
		   object_aclcheck(DatabaseRelationId, MyDatabaseId, role, ACL_CONNECT) == ACLCHECK_OK;
}

/* As the server does at a login. */
static void
apply_settings_of(Oid role)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(DbRoleSettingRelationId));

	SetConfigOption("client_encoding", GetDatabaseEncodingName(), PGC_BACKEND,
					PGC_S_DYNAMIC_DEFAULT);
	ApplySetting(snapshot, MyDatabaseId, role, catalog, PGC_S_DATABASE_USER);
	ApplySetting(snapshot, InvalidOid, role, catalog, PGC_S_USER);
	ApplySetting(snapshot, MyDatabaseId, InvalidOid, catalog, PGC_S_DATABASE);
	ApplySetting(snapshot, InvalidOid, InvalidOid, catalog, PGC_S_GLOBAL);
	UnregisterSnapshot(snapshot);
	table_close(catalog, AccessShareLock);
}

/* The superuser's own settings are undone by going back to those from before the connection. */
static void
step_down_to(Oid database, Oid role)
{
	Size size = EstimateGUCStateSpace();
	char *servers_settings = MemoryContextAlloc(TopMemoryContext, size);

	SerializeGUCState(size, servers_settings);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);

	StartTransactionCommand();
	RestoreGUCState(servers_settings);
	fix_user(role);
	apply_settings_of(role);

	/* These say who may signal the process, and whose it is in pg_stat_activity. */
	MyProc->roleId = role;
	pgstat_bestart();
	CommitTransactionCommand();
	pfree(servers_settings);
}

static void
log_in(Oid database, Oid role, bool can_log_in)
{
	if (can_log_in)
		BackgroundWorkerInitializeConnectionByOid(database, role, BGWORKER_BYPASS_ALLOWCONN);
	else
		step_down_to(database, role);
}

#endif

void
identity_connect(Oid database, Oid role, bool can_log_in)
{
	log_in(database, role, can_log_in);
	StartTransactionCommand();
	fix_user(role);
	SetConfigOption("application_name", "jmsq handler", PGC_BACKEND, PGC_S_OVERRIDE);
	process_session_preload_libraries();
	CommitTransactionCommand();
}
