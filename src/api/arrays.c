/*
 * arrays.c
 *	  Reads arguments that are parallel arrays, as if each position were a call of its own.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"

#include "api/args.h"
#include "api/arrays.h"

ParallelArrays
arrays_unpack(FunctionCallInfo fcinfo, const char *const *names, int count, bool may_repeat)
{
	ParallelArrays arrays = {0, palloc0(count * sizeof(Datum *)), palloc0(count * sizeof(bool *)),
							 palloc0(count * sizeof(int)), palloc0(SizeForFunctionCallInfo(count))};
	int leader = 0; /* the argument that gives the length */

	arg_require(fcinfo, 0, names[0]);
	arrays.row->nargs = (short) count;
	for (int number = 0; number < count; number++)
	{
		ArrayType *array;
		int length;
		int16 size;
		bool by_value;
		char alignment;

		if (PG_ARGISNULL(number))
			continue;
		array = PG_GETARG_ARRAYTYPE_P(number);
		length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
		if (length > MAX_ARRAY_LENGTH)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("%s has too many elements: %d", names[number], length),
					errhint("Use at most %d in one call.", MAX_ARRAY_LENGTH));
		if (number == 0 || (may_repeat && arrays.length == 1))
		{
			leader = number;
			arrays.length = length;
		}
		if (length != arrays.length && !(may_repeat && length == 1))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s has %d elements, but %s has %d", names[number], length,
						   names[leader], arrays.length),
					errhint("Give the arrays one length."));
		get_typlenbyvalalign(ARR_ELEMTYPE(array), &size, &by_value, &alignment);
		deconstruct_array(array, ARR_ELEMTYPE(array), size, by_value, alignment,
						  &arrays.values[number], &arrays.nulls[number], &arrays.lengths[number]);
	}
	return arrays;
}

FunctionCallInfo
arrays_row(const ParallelArrays *arrays, int position)
{
	for (int number = 0; number < arrays->row->nargs; number++)
		arrays->row->args[number] = arrays_element(arrays, number, position);
	return arrays->row;
}
