/*
 * permission.c
 *	  The rows that grant rights.  Their key is a digest of the pattern.
 */
#include "postgres.h"

#include "base/digest.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/permission.h"

#define PERMISSION_SEED 2

static Oid
role_of(const CatalogRow *row)
{
	return DatumGetObjectId(row->columns.values[PERMISSION_ROLE]);
}

static int
rights_of(const CatalogRow *row)
{
	return DatumGetInt32(row->columns.values[PERMISSION_RIGHTS]);
}

List *
permission_read_all(void)
{
	List *rows = catalog_read_all(STORE_PERMISSION);
	ListCell *cell;

	foreach (cell, rows)
	{
		const CatalogRow *row = lfirst(cell);
		Permission *permission = palloc(sizeof(Permission));

		*permission =
			(Permission){catalog_string(row, PERMISSION_PATTERN), role_of(row), rights_of(row)};
		lfirst(cell) = permission;
	}
	return rows;
}

static List *
read_for_change(int64 key, const char *pattern, Oid role)
{
	List *rows = catalog_read_for_change(STORE_PERMISSION, key);
	ListCell *cell;

	foreach (cell, rows)
		if (role_of(lfirst(cell)) != role ||
			strcmp(catalog_string(lfirst(cell), PERMISSION_PATTERN), pattern) != 0)
			rows = foreach_delete_current(rows, cell);
	return rows;
}

static void
rewrite(int64 key, List *rows, const char *pattern, Oid role, int added, int removed)
{
	int before = 0;
	int after;
	Columns columns;
	ListCell *cell;

	foreach (cell, rows)
		before |= rights_of(lfirst(cell));
	after = (before | added) & ~removed;
	if (after == before)
		return;

	catalog_delete_all(STORE_PERMISSION, rows);
	catalog_set_string(&columns, PERMISSION_PATTERN, pattern);
	columns_set(&columns, PERMISSION_ROLE, ObjectIdGetDatum(role));
	columns_set(&columns, PERMISSION_RIGHTS, Int32GetDatum(after));
	if (after != 0)
		catalog_insert(STORE_PERMISSION, false, key, &columns);
}

void
permission_change(const char *pattern, Oid role, int added, int removed, bool wait)
{
	int64 key = digest_string(PERMISSION_SEED, pattern);

	for (;;)
	{
		List *rows;
		TransactionId changer;

		lock_briefly(LOCK_CATALOG_KEY, key);
		rows = read_for_change(key, pattern, role);
		changer = catalog_changer(rows);
		if (!TransactionIdIsValid(changer))
			rewrite(key, rows, pattern, role, added, removed);
		lock_release(LOCK_CATALOG_KEY, key);

		if (!TransactionIdIsValid(changer) || !wait)
			return;
		lock_wait_for_transaction(changer);
	}
}
