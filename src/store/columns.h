/*
 * columns.h
 *	  A row's values by column number.  Private to src/store.
 */
#ifndef JMSQ_COLUMNS_H
#define JMSQ_COLUMNS_H

#include "base/tuple.h"
#include "store/layout.h"

/* A row's columns, indexed by column number, so element 0 is not used. */
typedef struct Columns
{
	Datum values[MAX_STORE_COLUMNS + 1];
	bool nulls[MAX_STORE_COLUMNS + 1];
} Columns;

StaticAssertDecl(MAX_STORE_COLUMNS <= MAX_TUPLE_COLUMNS, "each column needs a bit");

static inline HeapTuple
columns_form(Columns *columns, TupleDesc descriptor)
{
	Form_pg_attribute last = TupleDescAttr(descriptor, descriptor->natts - 1);
	HeapTuple tuple;

	if (strcmp(NameStr(last->attname), UNUSED_COLUMN) == 0)
		columns->nulls[descriptor->natts] = true;
	tuple = tuple_form_small(descriptor, columns->values + 1, columns->nulls + 1);
	return tuple != NULL ? tuple
						 : heap_form_tuple(descriptor, columns->values + 1, columns->nulls + 1);
}

static inline void
columns_deform(Columns *columns, HeapTuple tuple, TupleDesc descriptor)
{
	heap_deform_tuple(tuple, descriptor, columns->values + 1, columns->nulls + 1);
}

static inline void
columns_set_if(Columns *columns, int column, Datum value, bool present)
{
	columns->values[column] = value;
	columns->nulls[column] = !present;
}

static inline void
columns_set(Columns *columns, int column, Datum value)
{
	columns_set_if(columns, column, value, true);
}

static inline void
columns_set_pointer(Columns *columns, int column, const void *pointer)
{
	columns_set_if(columns, column, PointerGetDatum(pointer), pointer != NULL);
}

static inline void *
columns_pointer(const Columns *columns, int column)
{
	return columns->nulls[column] ? NULL : DatumGetPointer(columns->values[column]);
}

static inline int64
columns_int64_or(const Columns *columns, int column, int64 otherwise)
{
	return columns->nulls[column] ? otherwise : DatumGetInt64(columns->values[column]);
}

#endif
