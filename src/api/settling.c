/*
 * settling.c
 *	  The SQL functions acknowledge, recover, ack, ack_batch, extend, release and reject.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/args.h"
#include "message/properties.h"
#include "ops/settle.h"
#include "session/connection.h"

SQL_FUNCTION(jmsq_acknowledge);
SQL_FUNCTION(jmsq_recover);
SQL_FUNCTION(jmsq_ack);
SQL_FUNCTION(jmsq_ack_batch);
SQL_FUNCTION(jmsq_extend);
SQL_FUNCTION(jmsq_release);
SQL_FUNCTION(jmsq_reject);

static Receipt
begin_with_receipt(FunctionCallInfo fcinfo, const char *function)
{
	connection_begin_write(function);
	arg_require(fcinfo, 0, "receipt");
	return arg_receipt(PG_GETARG_DATUM(0));
}

Datum
jmsq_acknowledge(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.acknowledge()");
	PG_RETURN_INT64(settle_acknowledge());
}

Datum
jmsq_recover(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.recover()");
	PG_RETURN_INT64(settle_recover());
}

Datum
jmsq_ack(PG_FUNCTION_ARGS)
{
	Receipt receipt = begin_with_receipt(fcinfo, "jmsq.ack()");

	PG_RETURN_BOOL(settle_ack(&receipt, 1, arg_bool(fcinfo, 1, false)) == 1);
}

Datum
jmsq_ack_batch(PG_FUNCTION_ARGS)
{
	Receipt *receipts;
	Datum *elements;
	int count;

	connection_begin_write("jmsq.ack_batch()");
	elements = arg_text_array(fcinfo, 0, "receipts", &count);
	receipts = palloc_extended(count * sizeof(Receipt), MCXT_ALLOC_HUGE);
	for (int i = 0; i < count; i++)
		receipts[i] = arg_receipt(elements[i]);
	PG_RETURN_INT64(settle_ack(receipts, count, arg_bool(fcinfo, 1, false)));
}

Datum
jmsq_extend(PG_FUNCTION_ARGS)
{
	Receipt receipt = begin_with_receipt(fcinfo, "jmsq.extend()");

	arg_require(fcinfo, 1, "lease_ms");
	PG_RETURN_TIMESTAMPTZ(settle_extend(&receipt, arg_duration(fcinfo, 1, "lease_ms", 1, 0)));
}

Datum
jmsq_release(PG_FUNCTION_ARGS)
{
	Receipt receipt = begin_with_receipt(fcinfo, "jmsq.release()");

	settle_release(&receipt, arg_duration(fcinfo, 1, "delay_ms", 0, DELAY_DEFAULT),
				   arg_string(fcinfo, 2, "reason", MAX_PROPERTIES_BYTES),
				   arg_bool(fcinfo, 3, true));
	PG_RETURN_VOID();
}

Datum
jmsq_reject(PG_FUNCTION_ARGS)
{
	Receipt receipt = begin_with_receipt(fcinfo, "jmsq.reject()");

	settle_reject(&receipt, arg_string(fcinfo, 1, "reason", MAX_PROPERTIES_BYTES));
	PG_RETURN_VOID();
}
