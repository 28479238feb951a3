/*
 * event_set.c
 *	  A choice of stored events, of any size, to be read in some order.
 *
 * Only the events' places are sorted, so large bodies are neither copied nor written to disk.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"

#include "tables/event_set.h"

enum
{
	PLACE_ORDER,
	PLACE_UNLOGGED,
	PLACE_TID,
	PLACE_COLUMNS
};

void
event_set_begin(EventSet *set, Snapshot snapshot)
{
	TupleDesc place = CreateTemplateTupleDesc(PLACE_COLUMNS);

	TupleDescInitEntry(place, PLACE_ORDER + 1, NULL, INT8OID, -1, 0);
	TupleDescInitEntry(place, PLACE_UNLOGGED + 1, NULL, BOOLOID, -1, 0);
	TupleDescInitEntry(place, PLACE_TID + 1, NULL, TIDOID, -1, 0);
	*set = (EventSet){
		.tables = table_pair_open(STORE_EVENT, AccessShareLock),
		.snapshot = snapshot,
		.sort = tuplesort_begin_heap(place, 1, (AttrNumber[]){PLACE_ORDER + 1},
									 (Oid[]){Int8LessOperator}, (Oid[]){InvalidOid},
									 (bool[]){false}, work_mem, NULL, TUPLESORT_NONE),
		.input = MakeSingleTupleTableSlot(place, &TTSOpsVirtual),
		.output = MakeSingleTupleTableSlot(place, &TTSOpsMinimalTuple),
		.row.buffer = InvalidBuffer,
	};
}

void
event_set_add(EventSet *set, const EventCursor *cursor, int64 order)
{
	const Row *row = &cursor->cursor.row;
	TupleTableSlot *slot = ExecClearTuple(set->input);

	slot->tts_values[PLACE_ORDER] = Int64GetDatum(order);
	slot->tts_values[PLACE_UNLOGGED] = BoolGetDatum(row->store->unlogged);
	slot->tts_values[PLACE_TID] = PointerGetDatum(&row->tuple.t_self);
	memset(slot->tts_isnull, false, PLACE_COLUMNS * sizeof(bool));
	tuplesort_puttupleslot(set->sort, ExecStoreVirtualTuple(slot));
	set->count++;
}

Event *
event_set_next(EventSet *set)
{
	const Datum *place = set->output->tts_values;

	if (!set->is_sorted)
		tuplesort_performsort(set->sort);
	set->is_sorted = true;
	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(set->sort, true, false, set->output, NULL))
		return NULL;

	slot_getallattrs(set->output);
	if (!row_fetch(&set->row, table_pair_get(&set->tables, DatumGetBool(place[PLACE_UNLOGGED])),
				   (ItemPointer) DatumGetPointer(place[PLACE_TID]), set->snapshot))
		elog(ERROR, "an event has vanished from under its snapshot");
	event_read(&set->row, &set->event);
	return &set->event;
}

void
event_set_end(EventSet *set)
{
	row_release(&set->row);
	ExecDropSingleTupleTableSlot(set->input);
	ExecDropSingleTupleTableSlot(set->output);
	tuplesort_end(set->sort);
	table_pair_close(&set->tables);
}
