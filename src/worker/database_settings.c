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
#include "access/table.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/digest.h"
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

/* Gives the number of items, each of the form name=value. */
static int
read_items(Oid database, Oid role, Datum **items)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null = true;
	Datum array = (Datum) 0;
	int count = 0;

	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(role));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, 2, keys);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		array = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig, catalog->rd_att, &is_null);
	if (!is_null)
		deconstruct_array(DatumGetArrayTypePCopy(array), TEXTOID, -1, false, TYPALIGN_INT, items,
						  NULL, &count);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return count;
}

static char *
find_value(const Datum *items, int count, const char *wanted)
{
	for (int i = 0; i < count; i++)
	{
		char *name;
		char *value;

		name = TextDatumGetCString(items[i]);
		value = strchr(name, '=');
		if (value == NULL)
			continue;
		*value++ = '\0';
		if (pg_strcasecmp(name, wanted) == 0)
			return value;
	}
	return NULL;
}

void
database_settings_reload(void)
{
	Datum *items = NULL;
	int count = read_items(MyDatabaseId, InvalidOid, &items);

	for (size_t i = 0; i < lengthof(followed); i++)
	{
		const char *value = find_value(items, count, followed[i].name);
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
	Datum *items = NULL;
	int count = read_items(MyDatabaseId, InvalidOid, &items);
	const char *value = find_value(items, count, "jmsq.run_jobs");
	bool is_on;

	return value != NULL && parse_bool(value, &is_on) && is_on;
}

static int64
add_to_digest(int64 digest, Oid database, Oid role)
{
	Datum *items = NULL;
	int count = read_items(database, role, &items);

	for (int i = 0; i < count; i++)
		digest = digest_string(digest, TextDatumGetCString(items[i]));
	return digest + 1;
}

int64
database_settings_digest(Oid role)
{
	int64 digest =
		add_to_digest(add_to_digest(0, InvalidOid, InvalidOid), MyDatabaseId, InvalidOid);

	return add_to_digest(add_to_digest(digest, InvalidOid, role), MyDatabaseId, role);
}

/* Of the rows' versions, since there can be one for each of many roles. */
static int64
sum_versions(Oid database)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	int64 sum = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_db_role_setting_setdatabase, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(database));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		sum += HeapTupleHeaderGetRawXmin(tuple->t_data);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return sum;
}

int64
database_settings_version(void)
{
	return sum_versions(InvalidOid) + sum_versions(MyDatabaseId);
}
