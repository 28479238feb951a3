/*
 * store.c
 *	  Finds and opens jmsq's tables and their indexes.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/errors.h"
#include "store/guard.h"
#include "store/layout.h"
#include "store/store.h"
#include "store/version.h"

/* What is remembered of a table until its relcache entry is invalidated. */
typedef struct KnownTable
{
	Oid oid;
	bool oid_is_valid;
	bool indexes_are_valid;
	bool is_writable;
	int index_count;
	StoreIndex *indexes;
} KnownTable;

static KnownTable known[STORE_COUNT][2];
static KnownTable known_sequence;
static uint64 generations[STORE_COUNT];

static bool
forget_if_named(KnownTable *table, Oid relid)
{
	if (OidIsValid(relid) && relid != table->oid)
		return false;
	table->oid_is_valid = table->indexes_are_valid = table->is_writable = false;
	return true;
}

static void
on_relcache_invalidation(Datum arg, Oid relid)
{
	forget_if_named(&known_sequence, relid);
	for (int id = 0; id < STORE_COUNT; id++)
		for (int unlogged = 0; unlogged < 2; unlogged++)
			if (forget_if_named(&known[id][unlogged], relid))
				generations[id]++;
}

void
store_initialize(void)
{
	CacheRegisterRelcacheCallback(on_relcache_invalidation, (Datum) 0);
}

static Oid
look_up(KnownTable *table, const char *name)
{
	if (!table->oid_is_valid)
	{
		Oid oid = get_relname_relid(name, get_namespace_oid("jmsq", false));

		if (!OidIsValid(oid))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("relation \"jmsq.%s\" does not exist", name));
		if (oid != table->oid)
			guard_require_member(oid, name);
		table->oid = oid;
		table->oid_is_valid = true;
	}
	return table->oid;
}

Oid
store_installation(void)
{
	return look_up(&known[STORE_MESSAGE][false], table_names[STORE_MESSAGE][false]);
}

Oid
store_id_sequence(void)
{
	return look_up(&known_sequence, "message_id");
}

uint64
store_generation(StoreId id)
{
	return generations[id];
}

void
store_advance_generation(StoreId id)
{
	generations[id]++;
}

Oid
store_table(StoreId id)
{
	return look_up(&known[id][false], table_names[id][false]);
}

bool
store_is_readable(StoreId id, bool unlogged)
{
	return table_names[id][unlogged] != NULL && !(unlogged && RecoveryInProgress());
}

/* Such an index would go wrong with the next change in place. */
static void
refuse_index_on_delivery(Relation index)
{
	Bitmapset *used = NULL;
	bool refuse;

	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &used);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &used);
	for (int i = 0; i < index->rd_index->indnatts; i++)
		if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
			used = bms_add_member(used, index->rd_index->indkey.values[i] -
											FirstLowInvalidHeapAttributeNumber);

	refuse = bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used);
	for (int column = MESSAGE_TOKEN; column <= MESSAGE_WRITER; column++)
		refuse |= bms_is_member(column - FirstLowInvalidHeapAttributeNumber, used);
	if (refuse)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("index \"%s\" covers delivery state, which changes in place",
					   RelationGetRelationName(index)),
				errhint("Drop the index."));
}

/* The column of a predicate "column IS NOT NULL", or else InvalidAttrNumber. */
static AttrNumber
not_null_column(List *predicate)
{
	NullTest *test = list_length(predicate) == 1 ? linitial(predicate) : NULL;

	if (test == NULL || !IsA(test, NullTest) || test->nulltesttype != IS_NOT_NULL ||
		!IsA(test->arg, Var))
		return InvalidAttrNumber;
	return ((Var *) test->arg)->varattno;
}

static StoreIndex
describe_index(Relation index)
{
	Form_pg_index form = index->rd_index;
	List *predicate = RelationGetIndexPredicate(index);
	StoreIndex foreign = {.oid = RelationGetRelid(index)};
	StoreIndex ours = foreign;

	if (index->rd_rel->relam != BTREE_AM_OID || form->indnatts != form->indnkeyatts ||
		form->indnatts > MAX_KEY_COLUMNS ||
		(predicate != NIL && not_null_column(predicate) == InvalidAttrNumber))
		return foreign;
	for (int i = 0; i < form->indnatts; i++)
	{
		if (form->indkey.values[i] == InvalidAttrNumber || index->rd_indoption[i] != 0)
			return foreign;
		ours.key.columns[ours.key.count++] = form->indkey.values[i];
	}
	ours.required = not_null_column(predicate);

	/* An index that leaves rows out by some other column cannot stand in for one of jmsq's. */
	for (int i = 0; i < ours.key.count; i++)
		if (ours.required == InvalidAttrNumber || ours.required == ours.key.columns[i])
			return ours;
	return foreign;
}

/* The version says what the columns are, and an event trigger keeps them so. */
static bool
is_usable(Relation rel)
{
	int count = rel->rd_att->natts;

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(rel->rd_att, i);

		if (column->attisdropped ||
			(i < count - 1 && strcmp(NameStr(column->attname), UNUSED_COLUMN) == 0))
			return false;
	}
	return rel->rd_rel->relam == HEAP_TABLE_AM_OID && count <= MAX_STORE_COLUMNS;
}

static void
learn_indexes(KnownTable *table, StoreId id, Relation rel)
{
	uint64 generation = generations[id];
	List *oids = RelationGetIndexList(rel);
	ListCell *cell;

	version_require_current();
	if (!is_usable(rel))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("table \"jmsq.%s\" does not have the layout that this library expects",
					   RelationGetRelationName(rel)),
				errhint("Undo any ALTER TABLE."));

	if (table->indexes != NULL)
		pfree(table->indexes);
	table->indexes = NULL;
	table->indexes = MemoryContextAlloc(TopMemoryContext, list_length(oids) * sizeof(StoreIndex));
	table->index_count = 0;
	foreach (cell, oids)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (id == STORE_MESSAGE)
			refuse_index_on_delivery(index);
		table->indexes[table->index_count++] = describe_index(index);
		index_close(index, AccessShareLock);
	}
	table->indexes_are_valid = generation == generations[id];
}

static Store *
store_open(const TablePair *pair, bool unlogged)
{
	KnownTable *table = &known[pair->id][unlogged];
	Relation rel;
	Store *store;

	/* Until the table's OID is known, a change to it could go unnoticed. */
	if (!table->oid_is_valid)
		generations[pair->id]++;
	rel = table_open(look_up(table, table_names[pair->id][unlogged]), pair->mode);
	if (!table->indexes_are_valid)
		learn_indexes(table, pair->id, rel);
	if (pair->mode >= RowExclusiveLock && !table->is_writable)
	{
		guard_require_writable(rel, unlogged);
		table->is_writable = true;
	}

	store = MemoryContextAlloc(pair->context,
							   offsetof(Store, indexes) + table->index_count * sizeof(StoreIndex));
	store->rel = rel;
	store->unlogged = unlogged;
	store->mode = pair->mode;
	store->keep_lock = false;
	store->can_delete = false;
	store->is_unwatched = guard_has_disabled_trigger(rel);
	store->index_count = table->index_count;
	memcpy(store->indexes, table->indexes, table->index_count * sizeof(StoreIndex));
	return store;
}

static void
store_close(Store *store)
{
	LOCKMODE release = store->keep_lock ? NoLock : store->mode;

	for (int i = 0; i < store->index_count; i++)
		if (store->indexes[i].rel != NULL)
			index_close(store->indexes[i].rel, release);
	table_close(store->rel, release);
	pfree(store);
}

TablePair
table_pair_open(StoreId id, LOCKMODE mode)
{
	return (TablePair){.id = id, .mode = mode, .context = CurrentMemoryContext};
}

Store *
table_pair_get(TablePair *pair, bool unlogged)
{
	if (pair->stores[unlogged] == NULL)
		pair->stores[unlogged] = store_open(pair, unlogged);
	return pair->stores[unlogged];
}

void
table_pair_close(TablePair *pair)
{
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		if (pair->stores[unlogged] != NULL)
			store_close(pair->stores[unlogged]);
		pair->stores[unlogged] = NULL;
	}
}

Relation
store_open_index(Store *store, StoreIndex *index)
{
	if (index->rel == NULL)
		index->rel = index_open(index->oid, store->mode);
	return index->rel;
}

static char *
name_columns(Relation rel, const IndexKey *key)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < key->count; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 NameStr(TupleDescAttr(rel->rd_att, key->columns[i] - 1)->attname));
	return names.data;
}

Relation
store_find_index(Store *store, const IndexKey *key)
{
	for (int i = 0; i < store->index_count; i++)
	{
		StoreIndex *index = &store->indexes[i];

		if (index->key.count == key->count &&
			memcmp(index->key.columns, key->columns, key->count * sizeof(AttrNumber)) == 0 &&
			store_open_index(store, index)->rd_index->indisvalid)
			return index->rel;
	}
	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("table \"jmsq.%s\" lacks an index that jmsq needs",
				   RelationGetRelationName(store->rel)),
			errhint("Run REINDEX on the table. If its index on (%s) was dropped, create it again.",
					name_columns(store->rel, key)));
}
