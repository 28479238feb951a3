/*
 * job_home.c
 *	  In which database each schedule or handler was asked for.
 *
 * CREATE DATABASE ... TEMPLATE copies the files, so the copy finds another database's OID in these
 * rows.  A standby and pg_upgrade keep the OID.  The rows are not dumped: a restore asks for its
 * jobs anew, through the trigger on their tables, and a job with no row at all is at home.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/compat.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/job_home.h"

enum
{
	JOB_HOME_DATABASE = CATALOG_ROW_ID + 1
};

static bool
includes_this_database(List *rows)
{
	foreach_ptr (const CatalogRow, row, rows)
		if (catalog_int64(row, JOB_HOME_DATABASE) == MyDatabaseId)
			return true;
	return false;
}

bool
job_home_is_elsewhere(int64 key)
{
	List *rows = catalog_read_latest(STORE_JOB_HOME, CATALOG_KEY, key, key);

	return rows != NIL && !includes_this_database(rows);
}

bool
job_home_claim(int64 key)
{
	Columns columns;

	if (includes_this_database(catalog_read_latest(STORE_JOB_HOME, CATALOG_KEY, key, key)))
		return false;
	columns_set(&columns, JOB_HOME_DATABASE, Int64GetDatum(MyDatabaseId));
	catalog_insert(STORE_JOB_HOME, false, key, &columns);
	return true;
}

void
job_home_forget(int64 key)
{
	lock_briefly(LOCK_CATALOG_KEY, key);
	catalog_delete_all(STORE_JOB_HOME, catalog_read_for_change(STORE_JOB_HOME, key));
	lock_release(LOCK_CATALOG_KEY, key);
}
