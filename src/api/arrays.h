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
	int *lengths;
	FunctionCallInfo row;
} ParallelArrays;

/*
 * Takes the first "count" arguments.  The first is required; any other may be NULL as a whole.  On
 * request, an array of one element stands for that at every position.
 */
extern ParallelArrays arrays_unpack(FunctionCallInfo fcinfo, const char *const *names, int count,
									bool may_repeat);

static inline NullableDatum
arrays_element(const ParallelArrays *arrays, int number, int position)
{
	int index = arrays->lengths[number] == 1 ? 0 : position;

	return arrays->lengths[number] == 0
			   ? (NullableDatum){(Datum) 0, true}
			   : (NullableDatum){arrays->values[number][index], arrays->nulls[number][index]};
}

/* The elements at one position, for the functions of args.h.  Good until the next call. */
extern FunctionCallInfo arrays_row(const ParallelArrays *arrays, int position);

#endif
