/*
 * cursor.h
 *	  Reads rows by index or by TID, and tells what other transactions are doing to them.
 */
#ifndef JMSQ_CURSOR_H
#define JMSQ_CURSOR_H

#include "access/genam.h"
#include "storage/buf.h"
#include "utils/snapshot.h"

#include "store/store.h"

#define ROW_PREFIX_WORDS 10

/* A row, as it was at one moment.  The tuple points into the buffer, which stays pinned. */
typedef struct Row
{
	Store *store;
	Buffer buffer;
	HeapTupleData tuple;
	int64 prefix[ROW_PREFIX_WORDS]; /* a copy of the start of its data, which can change in place */

	bool gone;				/* its delete has committed, or its insert has aborted */
	bool visible;			/* to the snapshot; with none, whether it is there now */
	bool deleting;			/* "locker" has deleted it */
	TransactionId inserter; /* if that is still running; perhaps this transaction */
	TransactionId locker;	/* likewise, one that has it locked or deleted */
	TransactionId xmax;		/* the last locker, running or not, if the row still tells */
	uint64 generation;		/* in which it was read */
} Row;

/* A scan of an index whose columns are all 64-bit integers or times. */
typedef struct Cursor
{
	Row row;
	Snapshot snapshot;
	ScanDirection direction; /* forward, unless it is set before the first row is read */
	Relation index;
	IndexScanDesc scan;
	MemoryContext context;
	ScanKeyData row_keys[MAX_KEY_COLUMNS];
	Buffer map_buffer;
	int64 fetched; /* how many index entries it has followed */
	int64 dead;	   /* how many of those led to a row that no snapshot can see */
} Cursor;

extern bool row_is_inserted_by_other(const Row *row);
extern bool row_is_locked_by_me(const Row *row);

/* Reads a row by TID.  False if there is no row; then the block must exist all the same. */
extern bool row_fetch(Row *row, Store *store, const ItemPointerData *tid, Snapshot snapshot);
extern void row_release(Row *row);

/* Judges the row with no snapshot.  It is read again if row_outdate_all() has been called since. */
extern void row_refresh(Row *row);
extern void row_outdate_all(void);

/* The snapshot may be NULL. */
extern void cursor_open(Cursor *cursor, Store *store, const IndexKey *key, Snapshot snapshot);

/*
 * Starts at the key "first".  Ends after "last" in the first column in which the two differ, so
 * the caller must compare the later columns itself.
 */
extern void cursor_seek(Cursor *cursor, const int64 *first, const int64 *last);

/* The next row that is not gone, or is gone but visible. */
extern Row *cursor_next(Cursor *cursor);

/*
 * Or, to read the index alone: seek by the first few columns, step through the entries' keys, and
 * ask the heap only where needed.  cursor_fetch() gives NULL for a row that cursor_next() would
 * skip.
 */
extern void cursor_seek_keys(Cursor *cursor, int columns, const int64 *first, const int64 *last);
extern bool cursor_next_entry(Cursor *cursor);
extern const int64 *cursor_next_key(Cursor *cursor);
extern bool cursor_is_visible_to_all(Cursor *cursor);
extern Row *cursor_fetch(Cursor *cursor);

extern void cursor_close(Cursor *cursor);

#endif
