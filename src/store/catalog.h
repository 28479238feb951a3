/*
 * catalog.h
 *	  Reads and writes the tables other than those of messages.
 */
#ifndef JMSQ_CATALOG_H
#define JMSQ_CATALOG_H

#include "access/transam.h"
#include "nodes/pg_list.h"

#include "store/columns.h"
#include "store/cursor.h"

/* A copy of a row. */
typedef struct CatalogRow
{
	Columns columns;
	bool unlogged;
	ItemPointerData tid;
	bool exists;			/* it is committed, or this transaction's own */
	TransactionId changer;	/* another running transaction that inserts or deletes it */
	TransactionId inserter; /* if that is still running; perhaps this transaction */
	bool is_outdated;		/* its delete has committed since the snapshot was taken */
} CatalogRow;

/* Registered.  It sees what is last committed, plus this transaction's changes. */
extern Snapshot catalog_snapshot(void);

/* With no snapshot, it reads as catalog_read_for_change() does. */
extern List *catalog_read(StoreId id, AttrNumber column, int64 first, int64 last,
						  Snapshot snapshot);

/* Also gives the rows that the snapshot does not show, but a later one may. */
extern List *catalog_read_with_coming(StoreId id, AttrNumber column, int64 first, int64 last,
									  Snapshot snapshot);

/* The rows with a key that is in one table of the pair at most.  Mostly only the logged one has to
 * be read. */
extern List *catalog_find(StoreId id, int64 key, Snapshot snapshot);

/* These take a snapshot of their own. */
extern List *catalog_read_latest(StoreId id, AttrNumber column, int64 first, int64 last);
extern List *catalog_read_all(StoreId id);

/* The rows with a key, others' uncommitted ones too.  The caller has that key's brief lock. */
extern List *catalog_read_for_change(StoreId id, int64 key);

/* The same for those from a row id on. */
extern List *catalog_read_from(StoreId id, int64 key, int64 first_row_id);

/* The first transaction that is changing any of the rows, if there is one. */
extern TransactionId catalog_changer(List *rows);

/* Inserts a row into any open table, and announces nothing. */
extern void catalog_write_row(Store *store, Columns *columns);

/* The first chooses a random row id, which is positive. */
extern void catalog_insert(StoreId id, bool unlogged, int64 key, Columns *columns);
extern void catalog_insert_as(StoreId id, bool unlogged, int64 key, int64 row_id, Columns *columns);

/* Deletes those of the rows that exist and that nobody else is changing. */
extern void catalog_delete_all(StoreId id, List *rows);

extern void catalog_set_string(Columns *columns, int column, const char *string);
extern char *catalog_string(const CatalogRow *row, int column);

static inline int64
catalog_int64(const CatalogRow *row, int column)
{
	return DatumGetInt64(row->columns.values[column]);
}

#endif
