/*
 * restoring.c
 *	  The SQL function restore.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "api/args.h"
#include "base/settings.h"
#include "message/body.h"
#include "ops/restore.h"
#include "session/connection.h"

/* It leaves room for further deliveries. */
#define MAX_DELIVERY_COUNT 1000000000

/* The columns of the type jmsq.message that a copy can keep. */
enum
{
	COLUMN_BODY = 1,
	COLUMN_DELIVERY_COUNT,
	COLUMN_DESTINATION = 5,
	COLUMN_PRIORITY,
	COLUMN_PROPERTIES,
	COLUMN_BODY_TYPE,
	COLUMN_BODY_BYTES,
	COLUMN_CORRELATION_ID,
	COLUMN_REPLY_TO,
	COLUMN_TYPE,
	COLUMN_GROUP_ID,
	COLUMN_GROUP_SEQ,
	COLUMN_PERSISTENT,
	COLUMN_SENT_AT,
	COLUMN_DELIVER_AT,
	COLUMN_EXPIRES_AT,
	COLUMN_USER_ID = 22,
	COLUMN_APP_ID,
	COLUMN_COUNT = 27
};

SQL_FUNCTION(jmsq_restore);

/* Lays a row out as the arguments of a call, so that the functions of args.h check it. */
static void
spread_row(FunctionCallInfo row, Datum value, TupleDesc descriptor)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(&tuple, descriptor, values, nulls);
	for (int column = 0; column < COLUMN_COUNT; column++)
		row->args[column] = (NullableDatum){values[column], nulls[column]};
}

static TimestampTz
read_time(FunctionCallInfo fcinfo, int column, const char *name)
{
	if (PG_ARGISNULL(column))
		return TIME_NEVER;
	if (TIMESTAMP_NOT_FINITE(PG_GETARG_INT64(column)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is infinite", name),
				errhint("Give a real time, or NULL."));
	return PG_GETARG_INT64(column);
}

static void
read_body(FunctionCallInfo fcinfo, Message *message)
{
	bool is_binary = !PG_ARGISNULL(COLUMN_BODY_BYTES);
	BodyConverter converter;

	if (is_binary && !PG_ARGISNULL(COLUMN_BODY))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a message has both body and body_bytes"),
				errhint("Make one of them NULL."));
	body_prepare(&converter, is_binary ? BYTEAOID : TEXTOID,
				 arg_keyword(fcinfo, COLUMN_BODY_TYPE, "body_type"));
	body_convert(&converter, fcinfo->args[is_binary ? COLUMN_BODY_BYTES : COLUMN_BODY], message);
}

static void
restore_row(Restorer *restorer, FunctionCallInfo fcinfo)
{
	Message message = {
		.position.rank =
			arg_rank(fcinfo, COLUMN_PRIORITY, MAX_PRIORITY - settings.default_priority),
		.delivery.count = arg_int32(fcinfo, COLUMN_DELIVERY_COUNT, "delivery_count", 0, 0),
		.sent_at = read_time(fcinfo, COLUMN_SENT_AT, "sent_at"),
		.deliver_at = read_time(fcinfo, COLUMN_DELIVER_AT, "deliver_at"),
		.expires_at = read_time(fcinfo, COLUMN_EXPIRES_AT, "expires_at"),
		.group_seq = arg_int32(fcinfo, COLUMN_GROUP_SEQ, "group_seq", 1, 0),
		.persistent = arg_bool(fcinfo, COLUMN_PERSISTENT, settings.default_persistent),
		.user_id = arg_text(fcinfo, COLUMN_USER_ID, "user_id", MAX_HEADER_BYTES),
		.app_id = arg_text(fcinfo, COLUMN_APP_ID, "app_id", MAX_HEADER_BYTES),
		.sent_to = arg_text(fcinfo, COLUMN_DESTINATION, "destination", MAX_HEADER_BYTES),
		.correlation_id =
			arg_text(fcinfo, COLUMN_CORRELATION_ID, "correlation_id", MAX_HEADER_BYTES),
		.reply_to = arg_text(fcinfo, COLUMN_REPLY_TO, "reply_to", MAX_HEADER_BYTES),
		.type = arg_text(fcinfo, COLUMN_TYPE, "type", MAX_HEADER_BYTES),
		.group_id = arg_key(fcinfo, COLUMN_GROUP_ID, "group_id"),
		.properties = arg_properties(fcinfo, COLUMN_PROPERTIES)};

	if (message.delivery.count > MAX_DELIVERY_COUNT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("delivery_count %d is out of range", message.delivery.count),
				errhint("Use at most %d.", MAX_DELIVERY_COUNT));
	read_body(fcinfo, &message);
	restore_add(restorer, &message,
				PG_ARGISNULL(COLUMN_PROPERTIES) ? NULL : PG_GETARG_VARLENA_P(COLUMN_PROPERTIES));
}

Datum
jmsq_restore(PG_FUNCTION_ARGS)
{
	LOCAL_FCINFO(row, COLUMN_COUNT);
	ArrayType *array;
	TupleDesc descriptor;
	Datum *messages;
	int count;
	Restorer restorer;
	MemoryContext row_context;
	MemoryContext caller;

	connection_begin_write("jmsq.restore()");
	array = arg_array(fcinfo, 1, "messages");
	descriptor = lookup_rowtype_tupdesc_copy(ARR_ELEMTYPE(array), -1);
	if (descriptor->natts != COLUMN_COUNT)
		elog(ERROR, "the jmsq library does not match the installed extension");
	deconstruct_array(array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_DOUBLE, &messages, NULL,
					  &count);
	InitFunctionCallInfoData(*row, NULL, COLUMN_COUNT, InvalidOid, NULL, NULL);

	restore_begin(&restorer, arg_name(fcinfo, 0, "destination"));
	row_context = AllocSetContextCreate(CurrentMemoryContext, "jmsq copy", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(row_context);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		spread_row(row, messages[i], descriptor);
		restore_row(&restorer, row);
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(row_context);
	restore_end(&restorer);
	PG_RETURN_INT64(restorer.stored);
}
