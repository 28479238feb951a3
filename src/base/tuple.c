/*
 * tuple.c
 *	  Makes a row of its values.
 *
 * heap_form_tuple() makes two passes, and a call for every column, NULL or not.  A message has some
 * thirty, so that is a quarter of the work of storing or returning it.  A small row is laid out
 * here in one pass, to the same bytes.
 */
#include "postgres.h"

#include "access/tupmacs.h"

#include "base/compat.h"
#include "base/tuple.h"

#define SMALL_ROW_BYTES 1024

typedef struct SmallRow
{
	int64 data[SMALL_ROW_BYTES / sizeof(int64)];
	Size length;
	uint64 present; /* a bit for each column that is not NULL */
	uint16 infomask;
} SmallRow;

/* Gives false for a value that is long, toasted or of an unusual type. */
static inline bool
append(SmallRow *row, Form_pg_attribute attribute, Datum value)
{
	char *end = (char *) row->data + row->length;

	if (row->length + VARATT_SHORT_MAX > SMALL_ROW_BYTES)
		return false;
	if (attribute->attbyval)
	{
		Size start = att_align_nominal(row->length, attribute->attalign);

		memset(end, 0, MAXIMUM_ALIGNOF);
		store_att_byval((char *) row->data + start, value, attribute->attlen);
		row->length = start + attribute->attlen;
		return true;
	}
	if (attribute->attlen != -1 || attribute->attstorage == TYPSTORAGE_PLAIN ||
		VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
		!(VARATT_IS_SHORT(DatumGetPointer(value)) || VARATT_CAN_MAKE_SHORT(DatumGetPointer(value))))
		return false;

	SET_VARSIZE_SHORT(end, VARHDRSZ_SHORT + VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
	memcpy(end + VARHDRSZ_SHORT, VARDATA_ANY(DatumGetPointer(value)),
		   VARSIZE_SHORT(end) - VARHDRSZ_SHORT);
	row->length += VARSIZE_SHORT(end);
	row->infomask |= HEAP_HASVARWIDTH;
	return true;
}

static HeapTuple
make_tuple(const SmallRow *row, int column_count)
{
	int bitmap_length = row->infomask & HEAP_HASNULL ? BITMAPLEN(column_count) : 0;
	Size header_length = MAXALIGN(SizeofHeapTupleHeader + bitmap_length);
	HeapTuple tuple = palloc(HEAPTUPLESIZE + header_length + row->length);
	HeapTupleHeader header = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE);

	*tuple = (HeapTupleData){.t_len = header_length + row->length, .t_data = header};
	ItemPointerSetInvalid(&tuple->t_self);
	memset(header, 0, header_length);
	ItemPointerSetInvalid(&header->t_ctid);
	HeapTupleHeaderSetNatts(header, column_count);
	header->t_infomask = row->infomask;
	header->t_hoff = header_length;
	for (int i = 0; i < bitmap_length; i++)
		header->t_bits[i] = (uint8) (row->present >> (i * BITS_PER_BYTE));
	memcpy((char *) header + header_length, row->data, row->length);
	return tuple;
}

#ifdef USE_ASSERT_CHECKING
static bool
is_as_the_server_forms_it(HeapTuple tuple, TupleDesc descriptor, Datum *values, bool *nulls)
{
	HeapTuple expected = heap_form_tuple(descriptor, values, nulls);
	bool is_same = tuple->t_len == expected->t_len &&
				   memcmp(&tuple->t_data->t_ctid, &expected->t_data->t_ctid,
						  tuple->t_len - offsetof(HeapTupleHeaderData, t_ctid)) == 0;

	heap_freetuple(expected);
	return is_same;
}
#endif

HeapTuple
tuple_form_small(TupleDesc descriptor, Datum *values, bool *nulls)
{
	SmallRow row;
	HeapTuple tuple;

	Assert(descriptor->natts <= MAX_TUPLE_COLUMNS);
	row.length = row.present = row.infomask = 0;
	for (int i = 0; i < descriptor->natts; i++)
	{
		if (nulls[i])
			row.infomask |= HEAP_HASNULL;
		else if (append(&row, TupleDescAttr(descriptor, i), values[i]))
			row.present |= UINT64CONST(1) << i;
		else
			return NULL;
	}
	tuple = make_tuple(&row, descriptor->natts);
	Assert(is_as_the_server_forms_it(tuple, descriptor, values, nulls));
	return tuple;
}
