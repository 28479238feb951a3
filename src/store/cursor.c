/*
 * cursor.c
 *	  Reads rows by index or by TID, and tells what other transactions are doing to them.
 *
 * An ordinary scan hides uncommitted rows, which hints must account for, and under SERIALIZABLE it
 * takes predicate locks, with which any two users of a queue would abort each other.  So the index
 * is scanned with no MVCC snapshot, and each row is judged here.  Rows are never updated, so there
 * are no HOT chains to follow.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/nbtree.h"
#include "access/relscan.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "store/cursor.h"

static uint64 generation = 0;

bool
row_is_inserted_by_other(const Row *row)
{
	return TransactionIdIsValid(row->inserter) &&
		   !TransactionIdIsCurrentTransactionId(row->inserter);
}

bool
row_is_locked_by_me(const Row *row)
{
	return TransactionIdIsValid(row->locker) && TransactionIdIsCurrentTransactionId(row->locker);
}

static TransactionId
running_locker(HeapTupleHeader header)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(header);
	TransactionId running = InvalidTransactionId;
	MultiXactMember *members;
	int count;

	if (header->t_infomask & HEAP_XMAX_INVALID)
		return InvalidTransactionId;
	if (!(header->t_infomask & HEAP_XMAX_IS_MULTI))
		return TransactionIdIsInProgress(xmax) ? xmax : InvalidTransactionId;

	count = GetMultiXactIdMembers(xmax, &members, HEAP_LOCKED_UPGRADED(header->t_infomask),
								  HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask));
	for (int i = 0; i < count && !TransactionIdIsValid(running); i++)
		if (TransactionIdIsInProgress(members[i].xid))
			running = members[i].xid;
	if (count > 0)
		pfree(members);
	return running;
}

static bool
is_visible(Row *row, Snapshot snapshot)
{
	if (row->deleting && row_is_locked_by_me(row))
		return false;
	return snapshot != NULL ? HeapTupleSatisfiesVisibility(&row->tuple, snapshot, row->buffer)
							: !row->gone && !row_is_inserted_by_other(row);
}

/* The buffer is locked.  Returns whether no snapshot at all can see the row any longer. */
static bool
inspect(Row *row, Snapshot snapshot)
{
	HeapTupleHeader header = row->tuple.t_data;
	Size length = row->tuple.t_len - header->t_hoff;
	TransactionId dead_after = InvalidTransactionId;
	HTSV_Result status = HeapTupleSatisfiesVacuumHorizon(&row->tuple, row->buffer, &dead_after);

	row->generation = generation;
	row->gone = status == HEAPTUPLE_DEAD || status == HEAPTUPLE_RECENTLY_DEAD;
	row->deleting = status == HEAPTUPLE_DELETE_IN_PROGRESS;
	row->inserter = row->locker = InvalidTransactionId;
	row->visible = false;
	if (status == HEAPTUPLE_DEAD ||
		(status == HEAPTUPLE_RECENTLY_DEAD &&
		 GlobalVisTestIsRemovableXid(GlobalVisTestFor(row->store->rel), dead_after)))
		return true;

	if (status == HEAPTUPLE_INSERT_IN_PROGRESS)
		row->inserter = HeapTupleHeaderGetRawXmin(header);
	if (row->deleting)
		row->locker = HeapTupleHeaderGetUpdateXid(header);
	else if (!row->gone)
		row->locker = running_locker(header);
	row->xmax = (header->t_infomask & HEAP_XMAX_IS_MULTI) ? InvalidTransactionId
														  : HeapTupleHeaderGetRawXmax(header);
	row->visible = is_visible(row, snapshot);

	/* A copy of constant size is several times faster. */
	if (length >= sizeof(row->prefix))
		memcpy(row->prefix, GETSTRUCT(&row->tuple), sizeof(row->prefix));
	else
		memcpy(row->prefix, GETSTRUCT(&row->tuple), length);
	return false;
}

/* Returns whether there is a row, and sets *dead if its index entries can be ignored for good. */
static bool
fetch(Row *row, const ItemPointerData *tid, Snapshot snapshot, bool *dead)
{
	Relation rel = row->store->rel;
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);
	bool found = false;
	Page page;

	if (!BufferIsValid(row->buffer) || BufferGetBlockNumber(row->buffer) != block)
	{
		row->buffer = ReleaseAndReadBuffer(row->buffer, rel, block);
		heap_page_prune_opt(rel, row->buffer);
	}
	page = BufferGetPage(row->buffer);
	*dead = false;

	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	if (offset >= FirstOffsetNumber && offset <= PageGetMaxOffsetNumber(page))
	{
		ItemId item = PageGetItemId(page, offset);

		*dead = ItemIdIsDead(item);
		if (ItemIdIsNormal(item))
		{
			row->tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
			row->tuple.t_len = ItemIdGetLength(item);
			row->tuple.t_self = *tid;
			row->tuple.t_tableOid = RelationGetRelid(rel);
			*dead = inspect(row, snapshot);
			found = !row->gone || row->visible;
		}
	}
	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	return found;
}

bool
row_fetch(Row *row, Store *store, const ItemPointerData *tid, Snapshot snapshot)
{
	bool dead;

	if (row->store != store)
		row_release(row);
	row->store = store;
	return fetch(row, tid, snapshot, &dead);
}

void
row_outdate_all(void)
{
	generation++;
}

/* The pin has kept the row where it was. */
void
row_refresh(Row *row)
{
	if (row->generation == generation)
	{
		row->visible = is_visible(row, NULL);
		return;
	}
	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	inspect(row, NULL);
	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
}

void
row_release(Row *row)
{
	if (BufferIsValid(row->buffer))
		ReleaseBuffer(row->buffer);
	row->buffer = InvalidBuffer;
}

void
cursor_open(Cursor *cursor, Store *store, const IndexKey *key, Snapshot snapshot)
{
	cursor->row.store = store;
	cursor->row.buffer = InvalidBuffer;
	cursor->snapshot = snapshot;
	cursor->direction = ForwardScanDirection;
	cursor->index = store_find_index(store, key);
	cursor->scan = NULL;
	cursor->context = CurrentMemoryContext;
	cursor->map_buffer = InvalidBuffer;
	cursor->fetched = cursor->dead = 0;
}

/* Makes the key "(column, ...) >= (first[column], ...)". */
static void
set_row_key(Cursor *cursor, ScanKey key, int column, int columns, const int64 *first)
{
	for (int i = column; i < columns; i++)
		ScanKeyEntryInitializeWithInfo(
			&cursor->row_keys[i], SK_ROW_MEMBER | (i == columns - 1 ? SK_ROW_END : 0),
			(AttrNumber) (i + 1), BTGreaterEqualStrategyNumber, cursor->index->rd_opcintype[i],
			InvalidOid, index_getprocinfo(cursor->index, (AttrNumber) (i + 1), BTORDER_PROC),
			Int64GetDatum(first[i]));

	*key = (ScanKeyData){.sk_flags = SK_ROW_HEADER,
						 .sk_attno = (AttrNumber) (column + 1),
						 .sk_strategy = BTGreaterEqualStrategyNumber,
						 .sk_argument = PointerGetDatum(&cursor->row_keys[column])};
}

static void
start_scan(Cursor *cursor, ScanKey keys, int count, bool wants_keys)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->context);

	if (cursor->scan != NULL && cursor->scan->numberOfKeys != count)
	{
		index_endscan(cursor->scan);
		cursor->scan = NULL;
	}
	if (cursor->scan == NULL)
		cursor->scan =
			index_beginscan(cursor->row.store->rel, cursor->index, SnapshotAny, NULL, count, 0);
	cursor->scan->xs_want_itup = wants_keys;
	index_rescan(cursor->scan, keys, count, NULL, 0);
	MemoryContextSwitchTo(caller);
}

static void
seek(Cursor *cursor, int columns, const int64 *first, const int64 *last, bool wants_keys)
{
	ScanKeyData keys[MAX_KEY_COLUMNS + 1];
	int column = 0;

	/* B-tree stops at a bound on a column only if those before it are compared for equality. */
	for (; column < columns - 1 && first[column] == last[column]; column++)
		ScanKeyInit(&keys[column], (AttrNumber) (column + 1), BTEqualStrategyNumber, F_INT8EQ,
					Int64GetDatum(first[column]));
	if (column < columns - 1)
		set_row_key(cursor, &keys[column], column, columns, first);
	else
		ScanKeyInit(&keys[column], (AttrNumber) (column + 1), BTGreaterEqualStrategyNumber,
					F_INT8GE, Int64GetDatum(first[column]));
	ScanKeyInit(&keys[column + 1], (AttrNumber) (column + 1), BTLessEqualStrategyNumber, F_INT8LE,
				Int64GetDatum(last[column]));
	start_scan(cursor, keys, column + 2, wants_keys);
}

void
cursor_seek(Cursor *cursor, const int64 *first, const int64 *last)
{
	seek(cursor, IndexRelationGetNumberOfKeyAttributes(cursor->index), first, last, false);
}

void
cursor_seek_keys(Cursor *cursor, int columns, const int64 *first, const int64 *last)
{
	seek(cursor, columns, first, last, true);
}

bool
cursor_next_entry(Cursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->context);
	bool found = index_getnext_tid(cursor->scan, cursor->direction) != NULL;

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	return found;
}

/* No indexed value is NULL, so an entry's data is an array. */
const int64 *
cursor_next_key(Cursor *cursor)
{
	if (!cursor_next_entry(cursor))
		return NULL;
	return (const int64 *) ((char *) cursor->scan->xs_itup + IndexInfoFindDataOffset(0));
}

/* As in an index-only scan, the pin on the index page keeps VACUUM from racing with this. */
bool
cursor_is_visible_to_all(Cursor *cursor)
{
	return VM_ALL_VISIBLE(cursor->row.store->rel,
						  ItemPointerGetBlockNumber(&cursor->scan->xs_heaptid),
						  &cursor->map_buffer);
}

Row *
cursor_fetch(Cursor *cursor)
{
	bool dead;

	cursor->fetched++;
	if (fetch(&cursor->row, &cursor->scan->xs_heaptid, cursor->snapshot, &dead))
	{
		pgstat_count_heap_fetch(cursor->index);
		return &cursor->row;
	}
	cursor->dead += dead;
	cursor->scan->kill_prior_tuple = dead && !cursor->scan->xactStartedInRecovery;
	return NULL;
}

Row *
cursor_next(Cursor *cursor)
{
	Row *row = NULL;

	while (row == NULL && cursor_next_entry(cursor))
		row = cursor_fetch(cursor);
	return row;
}

void
cursor_close(Cursor *cursor)
{
	row_release(&cursor->row);
	if (BufferIsValid(cursor->map_buffer))
		ReleaseBuffer(cursor->map_buffer);
	if (cursor->scan != NULL)
		index_endscan(cursor->scan);
	cursor->scan = NULL;
}
