/*
 * permission.c
 *	  The rows that grant rights.  Their key is a digest of the pattern.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/compat.h"
#include "base/digest.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "store/invalidation.h"
#include "tables/permission.h"

#define PERMISSION_SEED 2

static Permission *
permission_of(const CatalogRow *row)
{
	Permission *permission = palloc(sizeof(Permission));

	*permission = (Permission){catalog_string(row, PERMISSION_PATTERN),
							   stored_role_from_datum(row->columns.values[PERMISSION_ROLE]),
							   DatumGetInt32(row->columns.values[PERMISSION_RIGHTS]), row->changer};
	return permission;
}

static bool
is_outdated(List *rows)
{
	foreach_ptr (const CatalogRow, row, rows)
		if (row->is_outdated)
			return true;
	return false;
}

List *
permission_read_all(void)
{
	List *rows;
	ListCell *cell;

	while (is_outdated(rows = catalog_read_all(STORE_PERMISSION)))
		CHECK_FOR_INTERRUPTS();
	foreach (cell, rows)
		lfirst(cell) = permission_of(lfirst(cell));
	return rows;
}

static List *
read_for_change(int64 key, const char *pattern, const StoredRole *role)
{
	List *rows = catalog_read_for_change(STORE_PERMISSION, key);
	ListCell *cell;

	foreach (cell, rows)
	{
		const Permission *permission = permission_of(lfirst(cell));

		if (!stored_role_is_equal(&permission->role, role) ||
			strcmp(permission->pattern, pattern) != 0)
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

static bool
rewrite(int64 key, List *rows, const char *pattern, const StoredRole *role, int added, int removed)
{
	int before = 0;
	int after;
	Columns columns;

	foreach_ptr (const CatalogRow, row, rows)
		before |= permission_of(row)->rights;
	after = (before | added) & ~removed;
	if (after == before)
		return false;

	catalog_delete_all(STORE_PERMISSION, rows);
	catalog_set_string(&columns, PERMISSION_PATTERN, pattern);
	columns_set_pointer(&columns, PERMISSION_ROLE, role);
	columns_set(&columns, PERMISSION_RIGHTS, Int32GetDatum(after));
	if (after != 0)
		catalog_insert(STORE_PERMISSION, false, key, &columns);
	if (removed != 0)
		invalidation_send_now(store_table(STORE_PERMISSION));
	return true;
}

bool
permission_change(const char *pattern, const StoredRole *role, int added, int removed, bool wait)
{
	int64 key = digest_string(PERMISSION_SEED, pattern);

	for (;;)
	{
		List *rows;
		TransactionId changer;
		bool has_changed;

		lock_briefly(LOCK_CATALOG_KEY, key);
		rows = read_for_change(key, pattern, role);
		changer = catalog_changer(rows);
		has_changed =
			!TransactionIdIsValid(changer) && rewrite(key, rows, pattern, role, added, removed);
		lock_release(LOCK_CATALOG_KEY, key);

		if (!TransactionIdIsValid(changer) || !wait)
			return has_changed;
		lock_wait_for_transaction(changer);
	}
}
