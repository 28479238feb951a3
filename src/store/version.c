/*
 * version.c
 *	  A library works only on the schema of its own version.
 *
 * Every update alters the message table, so the answer holds until that table is invalidated.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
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

void
version_require_current(void)
{
	if (!version_is_current())
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("the library is of jmsq %s, but this database has jmsq %s", JMSQ_VERSION,
					   installed_version()),
				errhint("Run ALTER EXTENSION jmsq UPDATE."));
}
