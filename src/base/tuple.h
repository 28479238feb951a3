/*
 * tuple.h
 *	  Makes a row of its values.
 */
#ifndef JMSQ_TUPLE_H
#define JMSQ_TUPLE_H

#include "access/htup_details.h"

#define MAX_TUPLE_COLUMNS 64

/* As heap_form_tuple(), but NULL unless the row is small.  The result cannot serve as a datum. */
extern HeapTuple tuple_form_small(TupleDesc descriptor, Datum *values, bool *nulls);

#endif
