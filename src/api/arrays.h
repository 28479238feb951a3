/*
 * arrays.h
 *	  Reads arguments that are parallel arrays, as if each position were a call of its own.
 */
#ifndef JMSQ_ARRAYS_H
#define JMSQ_ARRAYS_H

#include "fmgr.h"

#define MAX_ARRAY_LENGTH 1000000

typedef struct ParallelArrays
{
	int length;
	Datum **values; /* by argument; NULL for one that is NULL */
	bool **nulls;
	FunctionCallInfo row;
} ParallelArrays;

/* Takes the first "count" arguments.  The first is required; any other may be NULL as a whole. */
extern ParallelArrays arrays_unpack(FunctionCallInfo fcinfo, const char *const *names, int count);

/* The elements at one position, for the functions of args.h.  Good until the next call. */
extern FunctionCallInfo arrays_row(const ParallelArrays *arrays, int position);

#endif
