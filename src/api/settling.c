/*
 * settling.c
 *	  The SQL functions acknowledge, recover, ack, ack_batch, extend, release, reject and settle.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "api/args.h"
#include "api/arrays.h"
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
SQL_FUNCTION(jmsq_settle);

static Receipt
begin_with_receipt(FunctionCallInfo fcinfo, const char *function)
{
	connection_begin_write(function);
	if (PG_ARGISNULL(0))
		arg_fail_null_receipt();
	return arg_receipt(PG_GETARG_DATUM(0));
}

static void
check_receipts(FunctionCallInfo fcinfo)
{
	if (!PG_ARGISNULL(0) && array_contains_nulls(PG_GETARG_ARRAYTYPE_P(0)))
		arg_fail_null_receipt();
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
	check_receipts(fcinfo);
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

static SettleAction
arg_action(FunctionCallInfo row, int number)
{
	static const char *const names[] = {
		[SETTLE_ACK] = "ack",		[SETTLE_RELEASE] = "release", [SETTLE_RETRY] = "retry",
		[SETTLE_RETURN] = "return", [SETTLE_REJECT] = "reject",	  [SETTLE_EXTEND] = "extend",
	};
	const char *word;

	arg_require(row, number, "an outcome");
	word = arg_keyword(row, number, "an outcome");
	for (size_t action = 0; action < lengthof(names); action++)
		if (pg_strcasecmp(word, names[action]) == 0)
			return (SettleAction) action;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("outcome \"%s\" is not known", word),
			errhint("Use ack, release, retry, return, reject or extend."));
}

static Settlement
read_settlement(FunctionCallInfo row)
{
	Settlement settlement = {.action = arg_action(row, 1)};
	bool extends = settlement.action == SETTLE_EXTEND;

	arg_require(row, 0, "a receipt");
	settlement.receipt = arg_receipt(row->args[0].value);
	if (extends)
		arg_require(row, 2, "the lease in delays_ms");
	settlement.delay_ms = arg_duration(row, 2, "delay", extends ? 1 : 0, DELAY_DEFAULT);
	settlement.reason = arg_string(row, 3, "reason", MAX_PROPERTIES_BYTES);
	return settlement;
}

Datum
jmsq_settle(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"receipts", "outcomes", "delays_ms", "reasons"};
	ParallelArrays arrays;
	Settlement *settlements;
	bool *were_good;
	Datum *results;

	connection_begin_write("jmsq.settle()");
	check_receipts(fcinfo);
	arg_require(fcinfo, 1, "outcomes");
	arrays = arrays_unpack(fcinfo, names, lengthof(names), false);
	settlements = palloc(arrays.length * sizeof(Settlement));
	for (int i = 0; i < arrays.length; i++)
		settlements[i] = read_settlement(arrays_row(&arrays, i));

	were_good = palloc(arrays.length * sizeof(bool));
	settle_each(settlements, arrays.length, were_good);

	results = palloc(arrays.length * sizeof(Datum));
	for (int i = 0; i < arrays.length; i++)
		results[i] = BoolGetDatum(were_good[i]);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(results, arrays.length, BOOLOID, sizeof(bool), true, TYPALIGN_CHAR));
}
