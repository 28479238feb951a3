/*
 * database_settings.c
 *	  Lets ALTER DATABASE ... SET reach a worker that is running.
 *
 * The server applies such settings only as a process connects, and a worker with jobs never leaves.
 * An operator who switches jmsq.run_jobs off for a database expects its jobs to stop.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "worker/database_settings.h"

static struct
{
	const char *name;
	char *applied; /* in TopMemoryContext; NULL if the database has no value */
} followed[] = {{"jmsq.run_jobs"},
				{"jmsq.max_handler_workers"},
				{"jmsq.auto_create"},
				{"jmsq.max_message_size"}};

static bool needs_restart = false;

typedef struct Found
{
	int64 version;
	List *values; /* a DefElem for each of the database's own settings */
} Found;

/* Adds the database's rows that apply to a role, or with InvalidOid to any role. */
static void
scan_settings(Found *found, Oid database, Oid role)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Oid whose = ((Form_pg_db_role_setting) GETSTRUCT(tuple))->setrole;
		bool is_null;

		if (!OidIsValid(whose))
			found->values = untransformRelOptions(
				heap_getattr(tuple, Anum_pg_db_role_setting_setconfig, catalog->rd_att, &is_null));
		if (!OidIsValid(whose) || !OidIsValid(role) || whose == role)
			found->version += HeapTupleHeaderGetRawXmin(tuple->t_data);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static List *
read_values(void)
{
	Found found = {0};

	scan_settings(&found, MyDatabaseId, InvalidOid);
	return found.values;
}

static char *
find_value(List *values, const char *name)
{
	foreach_ptr (DefElem, value, values)
		if (pg_strcasecmp(value->defname, name) == 0)
			return defGetString(value);
	return NULL;
}

void
database_settings_reload(void)
{
	List *values = read_values();

	for (size_t i = 0; i < lengthof(followed); i++)
	{
		const char *value = find_value(values, followed[i].name);
		const char *applied = followed[i].applied;

		needs_restart |= value == NULL && applied != NULL;
		if (value == NULL || (applied != NULL && strcmp(value, applied) == 0))
			continue;
		SetConfigOption(followed[i].name, value, PGC_SUSET, PGC_S_DATABASE);
		if (applied != NULL)
			pfree(followed[i].applied);
		followed[i].applied = MemoryContextStrdup(TopMemoryContext, value);
	}
}

bool
database_settings_need_restart(void)
{
	return needs_restart;
}

bool
database_settings_ask_for_jobs(void)
{
	const char *value = find_value(read_values(), "jmsq.run_jobs");
	bool is_on;

	return value != NULL && parse_bool(value, &is_on) && is_on;
}

int64
database_settings_version(Oid role)
{
	Found found = {0};

	scan_settings(&found, InvalidOid, role);
	scan_settings(&found, MyDatabaseId, role);
	return found.version;
}
