/*
 * write.c
 *	  Inserts, locks and deletes rows without SQL.
 *
 * The executor would check privileges, fire triggers and maintain indexes.  jmsq checks its own
 * rights, relies on its triggers not firing for its own writes, and maintains the indexes here.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"

#include "base/compat.h"
#include "store/leaf.h"
#include "store/store.h"

#define MAX_SLOTS 128

/* Primary keys are unique by construction, and checking could make one sender wait for another. */
static IndexUniqueCheck
unique_check(Relation index)
{
	return index->rd_index->indisunique && !index->rd_index->indisprimary ? UNIQUE_CHECK_YES
																		  : UNIQUE_CHECK_NO;
}

static void
insert_into_own_index(Store *store, StoreIndex *index, HeapTuple tuple)
{
	Datum values[MAX_KEY_COLUMNS];
	bool nulls[MAX_KEY_COLUMNS];
	Relation rel;

	if (index->required != InvalidAttrNumber && heap_attisnull(tuple, index->required, NULL))
		return;
	rel = store_open_index(store, index);
	if (!rel->rd_index->indisready)
		return;
	for (int i = 0; i < index->key.count; i++)
		values[i] = heap_getattr(tuple, index->key.columns[i], store->rel->rd_att, &nulls[i]);

	/* A B-tree takes no IndexInfo, as when toast_save_datum() calls it. */
	index_insert(rel, values, nulls, &tuple->t_self, store->rel, unique_check(rel), false, NULL);
}

/* An index that an administrator added can be of any kind, so it takes the executor's help. */
static void
insert_into_foreign_index(Store *store, Relation index, HeapTuple tuple)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	IndexInfo *info = BuildIndexInfo(index);
	TupleTableSlot *slot = MakeSingleTupleTableSlot(store->rel->rd_att, &TTSOpsHeapTuple);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	GetPerTupleExprContext(estate)->ecxt_scantuple = ExecStoreHeapTuple(tuple, slot, false);
	if (info->ii_ReadyForInserts &&
		ExecQual(ExecPrepareQual(info->ii_Predicate, estate), GetPerTupleExprContext(estate)))
	{
		FormIndexDatum(info, slot, estate, values, nulls);
		index_insert(index, values, nulls, &tuple->t_self, store->rel, unique_check(index), false,
					 info);
		index_insert_cleanup(index, info);
	}
	ExecDropSingleTupleTableSlot(slot);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

static void
insert_into_indexes(Store *store, HeapTuple *tuples, int count)
{
	for (StoreIndex *index = store->indexes; index < store->indexes + store->index_count; index++)
	{
		if (index->key.count == 0)
			for (int i = 0; i < count; i++)
				insert_into_foreign_index(store, store_open_index(store, index), tuples[i]);
		else if (count == 1 || index->required != InvalidAttrNumber ||
				 unique_check(store_open_index(store, index)) == UNIQUE_CHECK_YES ||
				 !leaf_insert_all(store, index, tuples, count))
			for (int i = 0; i < count; i++)
				insert_into_own_index(store, index, tuples[i]);
	}
}

static void
insert_into_heap(Store *store, HeapTuple *tuples, int count)
{
	TupleTableSlot *slots[MAX_SLOTS] = {0};
	int slot_count = Min(count, MAX_SLOTS);

	/* A copy has no reference count, which the resource owner would track for each slot. */
	TupleDesc descriptor = CreateTupleDescCopy(store->rel->rd_att);

	for (int i = 0; i < slot_count; i++)
		slots[i] = MakeSingleTupleTableSlot(descriptor, &TTSOpsHeapTuple);
	for (HeapTuple *next = tuples; next < tuples + count; next += slot_count)
	{
		int used = Min(slot_count, (int) (tuples + count - next));

		/* A slot owns its tuple for the insert, which would otherwise copy it. */
		for (int i = 0; i < used; i++)
			ExecStoreHeapTuple(next[i], slots[i], true);
		heap_multi_insert(store->rel, slots, used, GetCurrentCommandId(true), 0, NULL);
		for (int i = 0; i < used; i++)
		{
			next[i]->t_self = slots[i]->tts_tid;
			slots[i]->tts_flags &= ~TTS_FLAG_SHOULDFREE;
		}
	}
	for (int i = 0; i < slot_count; i++)
		ExecDropSingleTupleTableSlot(slots[i]);
	FreeTupleDesc(descriptor);
}

void
store_insert(Store *store, HeapTuple *tuples, int count)
{
	store->keep_lock = true;
	if (count > 1)
		insert_into_heap(store, tuples, count);
	else
		heap_insert(store->rel, tuples[0], GetCurrentCommandId(true), 0, NULL);
	insert_into_indexes(store, tuples, count);
	for (int i = 0; i < count; i++)
		heap_freetuple(tuples[i]);
}

void
store_lock(Store *store, ItemPointer tid)
{
	HeapTupleData tuple = {.t_self = *tid};
	TM_FailureData failure;
	TM_Result result;
	Buffer buffer;

	store->keep_lock = true;
	result = heap_lock_tuple(store->rel, &tuple, GetCurrentCommandId(true), LockTupleExclusive,
							 LockWaitBlock, false, &buffer, &failure);
	ReleaseBuffer(buffer);
	if (result != TM_Ok)
		elog(ERROR, "a row of \"%s\" was changed from outside jmsq",
			 RelationGetRelationName(store->rel));
}

void
store_delete(Store *store, ItemPointer tid)
{
	if (!store->can_delete)
		CheckCmdReplicaIdentity(store->rel, CMD_DELETE);
	store->can_delete = store->keep_lock = true;
	simple_heap_delete(store->rel, tid);
}
