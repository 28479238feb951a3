/*
 * result.c
 *	  Builds the rows that SQL functions return.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "api/result.h"
#include "base/compat.h"
#include "base/tuple.h"
#include "message/body.h"

void
result_begin(ResultSet *result, FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	result->set = (ReturnSetInfo *) fcinfo->resultinfo;
	result->is_writing = false;
	result->count = 0;
}

static void
check_column_count(const ResultSet *result, TupleDesc descriptor)
{
	if (result->count != descriptor->natts)
		elog(ERROR, "the jmsq library does not match the installed extension");
}

void
result_end_row(ResultSet *result)
{
	HeapTuple tuple;

	check_column_count(result, result->set->setDesc);
	tuple = tuple_form_small(result->set->setDesc, result->values, result->nulls);
	result->is_writing = true;
	if (tuple == NULL)
		tuplestore_putvalues(result->set->setResult, result->set->setDesc, result->values,
							 result->nulls);
	else
	{
		tuplestore_puttuple(result->set->setResult, tuple);
		heap_freetuple(tuple);
	}
	result->is_writing = false;
	result->count = 0;
	CHECK_FOR_INTERRUPTS();
}

void
result_add_string(ResultSet *result, const char *string)
{
	result_add_if(result, string == NULL ? (Datum) 0 : CStringGetTextDatum(string), string != NULL);
}

/* The result must not point into a row, which can be gone before the caller reads it. */
void
result_add_stored(ResultSet *result, struct varlena *value)
{
	if (value != NULL && VARATT_IS_EXTERNAL(value))
		value = detoast_external_attr(value);
	result_add_if(result, PointerGetDatum(value), value != NULL);
}

static void
add_receipt(ResultSet *result, const Receipt *receipt)
{
	text *value = NULL;

	if (receipt != NULL)
	{
		value = palloc(VARHDRSZ + RECEIPT_LENGTH);
		SET_VARSIZE(value, VARHDRSZ + RECEIPT_LENGTH);
		receipt_format(receipt, VARDATA(value));
	}
	result_add_stored(result, value);
}

void
result_add_properties(ResultSet *result, struct varlena *properties)
{
	static Jsonb empty = {.root.header = JB_FOBJECT};

	SET_VARSIZE(&empty, sizeof(empty));
	result_add_stored(result, properties != NULL ? properties : (struct varlena *) &empty);
}

const char *
result_state_name(MessageState state)
{
	return state == STATE_READY ? "ready" : state == STATE_DELAYED ? "delayed" : "in_flight";
}

void
result_add_message(ResultSet *result, const Output *output)
{
	const Message *message = &output->message;
	const Delivery *delivery = &message->delivery;
	bool in_flight = output->state == STATE_IN_FLIGHT;

	result_add(result, Int64GetDatum(message->position.id));
	result_add_stored(result, message->body);
	result_add(result, Int32GetDatum(delivery->count));
	result_add(result, BoolGetDatum(delivery->count > (in_flight ? 1 : 0)));
	add_receipt(result, output->receipt);
	result_add_stored(result, message->sent_to != NULL ? message->sent_to
													   : cstring_to_text(output->queue->name));
	result_add(result, Int32GetDatum(MAX_PRIORITY - message->position.rank));
	result_add_properties(result, message->properties);
	result_add_string(result, body_type_name(message->body_type));
	result_add_stored(result, message->body_bytes);
	result_add_stored(result, message->correlation_id);
	result_add_stored(result, message->reply_to);
	result_add_stored(result, message->type);
	result_add_stored(result, message->group_id);
	result_add_if(result, Int32GetDatum(message->group_seq), message->group_seq != 0);
	result_add(result, BoolGetDatum(message->persistent));
	result_add(result, Int64GetDatum(message->sent_at));
	result_add(result, Int64GetDatum(message->deliver_at));
	result_add_time(result, message->expires_at);
	result_add_if(result, Int64GetDatum(delivery->hold),
				  in_flight && hold_is_lease(delivery->hold));
	result_add_if(result, Int32GetDatum(delivery->holder_pid), in_flight);
	result_add_string(result, result_state_name(output->state));
	result_add_stored(result, message->user_id);
	result_add_stored(result, message->app_id);
	result_add(result, Int64GetDatum(message->producer_txid));
	result_add_if(result, Int64GetDatum(output->consumer_txid), output->consumer_txid != 0);
	result_add_if(result, Int64GetDatum(delivery->received_at), in_flight);
}

Datum
result_message(const Output *output, TupleDesc descriptor)
{
	ResultSet row = {0};

	result_add_message(&row, output);
	check_column_count(&row, descriptor);
	return HeapTupleGetDatum(heap_form_tuple(descriptor, row.values, row.nulls));
}

static void
put_message(Sink *sink, const Output *output)
{
	MessageResult *messages = (MessageResult *) sink;
	MemoryContext caller = MemoryContextSwitchTo(messages->row_context);

	result_add_message(&messages->result, output);
	result_end_row(&messages->result);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(messages->row_context);
}

void
result_begin_messages(MessageResult *messages, FunctionCallInfo fcinfo)
{
	messages->sink.put = put_message;
	result_begin(&messages->result, fcinfo);
	messages->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq result row", ALLOCSET_DEFAULT_SIZES);
}

/* The last block of a file is written at the first read, which must not be left to the caller. */
void
result_end_messages(MessageResult *messages)
{
	Tuplestorestate *rows = messages->result.set->setResult;

	if (!tuplestore_in_memory(rows))
	{
		messages->result.is_writing = true;
		tuplestore_advance(rows, true);
		tuplestore_rescan(rows);
		messages->result.is_writing = false;
	}
	MemoryContextDelete(messages->row_context);
}
