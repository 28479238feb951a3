/*
 * owner.c
 *	  The owners of durable subscriptions, schedules and handlers.
 *
 * Each has an anchor (store/anchor.c), unless its owner is one of the roles that the server pins,
 * which can neither be dropped nor have their objects reassigned.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/catalog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "lock/locks.h"
#include "store/anchor.h"
#include "store/catalog.h"
#include "tables/owner.h"

/* The names of the columns that matter here. */
typedef struct OwnedTable
{
	StoreId id;
	const char *noun;
	const char *owner;
	const char *name;
	const char *destination;
} OwnedTable;

static const OwnedTable owned_tables[] = {
	{STORE_CREATOR, "subscription", "role", "name", NULL},
	{STORE_SCHEDULE, "schedule", "owner", "name", "destination"},
	{STORE_HANDLER, "handler", "owner", "destination", "destination"},
};

static const OwnedTable *
table_named(const char *name)
{
	for (size_t i = 0; i < lengthof(owned_tables); i++)
		if (strcmp(table_names[owned_tables[i].id][false], name) == 0)
			return &owned_tables[i];
	elog(ERROR, "the rows of \"%s\" have no owner", name);
}

static const OwnedTable *
table_of(StoreId id)
{
	return table_named(table_names[id][false]);
}

const char *
owner_noun(StoreId table)
{
	return table_of(table)->noun;
}

/* A name that is too long is cut, and told from others by its key.  So is one that looks cut. */
static char *
anchor_name(const Owned *owned)
{
	char *name = psprintf("%s %s", owner_noun(owned->table), owned->name ? owned->name : "");
	char *key = psprintf("#%016llx", (unsigned long long) owned->key);
	int length = (int) strlen(name);
	int room = STORED_ROLE_NAME_BYTES - 1;

	if (owned->name != NULL && length <= room && strchr(name, '#') == NULL)
		return name;
	return psprintf("%.*s%s", pg_mbcliplen(name, length, room - (int) strlen(key)), name, key);
}

bool
owner_owns_database(Oid role)
{
	HeapTuple tuple = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));

	return HeapTupleIsValid(tuple) && ((Form_pg_database) GETSTRUCT(tuple))->datdba == role;
}

void
owner_release(const StoredRole *owner)
{
	if (owner->id != NO_ROLE && owner->name[0] != '\0')
		anchor_drop(owner->name);
}

StoredRole
owner_assign(const Owned *owned, Oid role)
{
	StoredRole owner = {role, owned->table != STORE_CREATOR && owner_owns_database(role)};

	if (!IsPinnedObject(AuthIdRelationId, role))
		strlcpy(owner.name, anchor_name(owned), sizeof(owner.name));
	if (strcmp(owner.name, owned->owner.name) != 0)
		owner_release(&owned->owner);
	if (owner.name[0] != '\0')
		anchor_set(owner.name, role);
	return owner;
}

static char *
string_in(HeapTuple tuple, TupleDesc descriptor, const char *column)
{
	return column == NULL ? NULL : SPI_getvalue(tuple, descriptor, SPI_fnumber(descriptor, column));
}

/* NULL if SQL has left out the owner, which a constraint is about to refuse. */
static Owned *
read_owned(const OwnedTable *table, HeapTuple tuple, TupleDesc descriptor)
{
	Owned *owned = palloc(sizeof(Owned));
	bool is_null;
	Datum owner = heap_getattr(tuple, SPI_fnumber(descriptor, table->owner), descriptor, &is_null);

	if (is_null)
		return NULL;
	*owned =
		(Owned){table->id, 0, string_in(tuple, descriptor, table->name),
				string_in(tuple, descriptor, table->destination), stored_role_from_datum(owner)};
	owned->key = DatumGetInt64(heap_getattr(tuple, CATALOG_KEY, descriptor, &is_null));
	return owned;
}

HeapTuple
owner_anchor_row(Relation rel, HeapTuple tuple)
{
	const OwnedTable *table = table_named(RelationGetRelationName(rel));
	int column = SPI_fnumber(rel->rd_att, table->owner);
	Owned *owned = read_owned(table, tuple, rel->rd_att);
	StoredRole owner;
	Datum value = PointerGetDatum(&owner);
	bool is_null = false;
	bool keeps_rights;

	if (owned == NULL ||
		!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(stored_role_id(&owned->owner))))
		return tuple;
	keeps_rights = stored_role_keeps_rights(&owned->owner);
	owner = owner_assign(owned, stored_role_id(&owned->owner));
	owner.keeps_rights |= keeps_rights;
	return heap_modify_tuple_by_cols(tuple, rel->rd_att, 1, &column, &value, &is_null);
}

/* A schedule's message can be large, so the rows are not copied. */
static List *
append_rows(List *list, StoreId id)
{
	TablePair pair = table_pair_open(id, AccessShareLock);
	Relation rel = table_pair_get(&pair, false)->rel;
	Snapshot snapshot = catalog_snapshot();
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
		list = lappend(list, read_owned(table_of(id), tuple, rel->rd_att));
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_pair_close(&pair);
	return list;
}

List *
owner_list_jobs(void)
{
	return append_rows(append_rows(NIL, STORE_SCHEDULE), STORE_HANDLER);
}

static int
owner_column(StoreId id)
{
	TablePair pair = table_pair_open(id, AccessShareLock);
	int column = SPI_fnumber(table_pair_get(&pair, false)->rel->rd_att, table_of(id)->owner);

	table_pair_close(&pair);
	return column;
}

List *
owner_lock_job(StoreId table, int64 key)
{
	for (;;)
	{
		List *rows;

		lock_briefly(LOCK_CATALOG_KEY, key);
		rows = catalog_read_for_change(table, key);
		if (!TransactionIdIsValid(catalog_changer(rows)))
			return rows;
		lock_release(LOCK_CATALOG_KEY, key);
		lock_wait_for_transaction(catalog_changer(rows));
	}
}

bool
owner_change_job(const Owned *job, Oid role, bool keeps_rights)
{
	int column = owner_column(job->table);
	List *rows = owner_lock_job(job->table, job->key);
	bool has_changed = false;

	foreach_ptr (CatalogRow, row, rows)
	{
		StoredRole owner = stored_role_from_datum(row->columns.values[column]);

		if (!stored_role_is_equal(&owner, &job->owner))
			continue;
		catalog_delete_all(job->table, list_make1(row));
		owner = owner_assign(job, role);
		owner.keeps_rights = keeps_rights;
		columns_set_pointer(&row->columns, column, &owner);
		catalog_insert(job->table, false, job->key, &row->columns);
		has_changed = true;
	}
	lock_release(LOCK_CATALOG_KEY, job->key);
	return has_changed;
}
