/*
 * store.h
 *	  Opens jmsq's tables, and inserts and deletes their rows without SQL.
 */
#ifndef JMSQ_STORE_H
#define JMSQ_STORE_H

#include "access/htup.h"
#include "access/xlog.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "store/schema.h"

#define MAX_KEY_COLUMNS 4

/* Names an index by its columns, since REINDEX CONCURRENTLY changes its OID and its name. */
typedef struct IndexKey
{
	int count;
	AttrNumber columns[MAX_KEY_COLUMNS];
} IndexKey;

typedef struct StoreIndex
{
	Oid oid;
	IndexKey key;		 /* with no columns if it is not of a kind that jmsq itself creates */
	AttrNumber required; /* it leaves out the rows in which this column, if any, is NULL */
	Relation rel;		 /* once it is open */
} StoreIndex;

/* An open table. */
typedef struct Store
{
	Relation rel;
	bool unlogged;
	LOCKMODE mode;
	bool keep_lock; /* until the transaction ends; set when rows are changed or locked */
	bool can_delete;
	bool is_unwatched; /* jmsq's triggers on it are disabled, so rows can come and go unnoticed */
	int index_count;
	StoreIndex indexes[FLEXIBLE_ARRAY_MEMBER];
} Store;

/* A logged table and its unlogged counterpart, each opened when it is first needed. */
typedef struct TablePair
{
	StoreId id;
	LOCKMODE mode;
	MemoryContext context;
	Store *stores[2];
} TablePair;

extern void store_initialize(void);

/* Tells one CREATE EXTENSION from another. */
extern Oid store_installation(void);
extern Oid store_id_sequence(void);

/* Changes whenever a change to either table of the pair is announced. */
extern uint64 store_generation(StoreId id);
extern void store_advance_generation(StoreId id);

/* The logged one of the pair. */
extern Oid store_table(StoreId id);

/* Is there such a table, and can it be read?  On a standby the unlogged ones cannot. */
extern bool store_is_readable(StoreId id, bool unlogged);

extern TablePair table_pair_open(StoreId id, LOCKMODE mode);
extern Store *table_pair_get(TablePair *pair, bool unlogged);
extern void table_pair_close(TablePair *pair);

extern Relation store_open_index(Store *store, StoreIndex *index);
extern Relation store_find_index(Store *store, const IndexKey *key);

/* In write.c.  The first frees the tuples. */
extern void store_insert(Store *store, HeapTuple *tuples, int count);

/* The caller has made sure that no other transaction has the row locked or deleted. */
extern void store_lock(Store *store, ItemPointer tid);
extern void store_delete(Store *store, ItemPointer tid);

#endif
