/*
 * version.c
 *	  A library works only on the schema of its own version.
 *
 * Every update locks and invalidates all tables, so the answer holds until that happens.  A call
 * may wait for an update after it has asked, which is why store.c asks again once it has a lock.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "base/errors.h"
#include "base/version.h"
#include "store/store.h"
#include "store/version.h"

/* NULL if the extension is missing. */
static char *
installed_version(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("jmsq"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, catalog->rd_att, &is_null));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

bool
version_is_current(void)
{
	static uint64 current_in = PG_UINT64_MAX;
	uint64 generation = store_generation(STORE_MESSAGE);
	const char *version;

	if (current_in == generation)
		return true;
	store_installation();
	version = installed_version();
	if (version == NULL || strcmp(version, JMSQ_VERSION) != 0)
		return false;
	current_in = generation;
	return true;
}

/* Than the library.  A version is two numbers with a dot between. */
static bool
is_newer(const char *version)
{
	char *rest;
	char *our_rest;
	long lead = strtol(version, &rest, 10) - strtol(JMSQ_VERSION, &our_rest, 10);

	if (lead == 0 && *rest == '.')
		lead = strtol(rest + 1, NULL, 10) - strtol(our_rest + 1, NULL, 10);
	return lead > 0;
}

static void
refuse_if_newer(const char *version, int level)
{
	if (version != NULL && is_newer(version))
		ereport(level, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("this connection has the library of jmsq %s, which cannot serve jmsq %s",
					   JMSQ_VERSION, version),
				errhint("Connect again. If that does not help, install jmsq %s, and restart the "
						"server if jmsq is in shared_preload_libraries.",
						version));
}

/* A process can load no other library, and a pool replaces only a connection that has ended. */
void
version_require_current(void)
{
	const char *version;

	if (version_is_current())
		return;
	version = installed_version();
	refuse_if_newer(version, FATAL);
	ereport(
		ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
		errmsg("the library is of jmsq %s, but this database has jmsq %s", JMSQ_VERSION, version),
		errhint("Run ALTER EXTENSION jmsq UPDATE."));
}

bool
version_should_notice(void)
{
	if (creating_extension && CurrentExtensionObject == get_extension_oid("jmsq", true))
		return false;
	if (version_is_current())
		return true;
	refuse_if_newer(installed_version(), FATAL);
	return false;
}

void
version_require_library(const char *version)
{
	refuse_if_newer(version, ERROR);
}
