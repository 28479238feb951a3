/*
 * barriers.c
 *	  The SQL functions for barriers, and those behind their view and their findings.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/settings.h"
#include "message/body.h"
#include "ops/barrier.h"
#include "session/connection.h"
#include "session/transaction.h"

SQL_FUNCTION(jmsq_close_barrier);
SQL_FUNCTION(jmsq_drop_barrier);
SQL_FUNCTION(jmsq_barrier);
SQL_FUNCTION(jmsq_troubled_barriers);

enum
{
	ARG_DESTINATION = 1,
	ARG_BODY,
	ARG_PROPERTIES,
	ARG_ON_FAILURE
};

/* Gives the barrier's name, which the operation checks. */
static const char *
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	connection_begin_write(function);
	transaction_confirm_durably();
	return arg_required_string(fcinfo, 0, "barrier");
}

Datum
jmsq_close_barrier(PG_FUNCTION_ARGS)
{
	const char *name = begin_change(fcinfo, "jmsq.close_barrier()");
	FollowUp follow_up = {.destination = arg_name(fcinfo, ARG_DESTINATION, "destination")};
	BodyConverter converter;

	if (!PG_ARGISNULL(ARG_ON_FAILURE))
		follow_up.on_failure = arg_name(fcinfo, ARG_ON_FAILURE, "on_failure");
	follow_up.message.position.rank = MAX_PRIORITY - settings.default_priority;
	follow_up.message.properties = arg_properties(fcinfo, ARG_PROPERTIES);
	body_prepare(&converter, arg_type(fcinfo, ARG_BODY), NULL);
	body_convert(&converter, fcinfo->args[ARG_BODY], &follow_up.message);
	PG_RETURN_BOOL(barrier_close(name, &follow_up));
}

Datum
jmsq_drop_barrier(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(barrier_drop(begin_change(fcinfo, "jmsq.drop_barrier()")));
}

static const char *
state_name(const Barrier *barrier)
{
	if (barrier_is_finished(barrier))
		return barrier->counts.failed == 0 ? "succeeded" : "failed";
	return barrier->destination != NULL ? "closed" : "open";
}

Datum
jmsq_barrier(PG_FUNCTION_ARGS)
{
	const char *name = arg_required_string(fcinfo, 0, "name");
	const Barrier *barrier;
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	barrier = barrier_describe(name);
	if (barrier == NULL)
		return (Datum) 0;
	result_add_string(&result, state_name(barrier));
	result_add(&result, Int64GetDatum(barrier->counts.pending));
	result_add(&result, Int64GetDatum(barrier->counts.acknowledged));
	result_add(&result, Int64GetDatum(barrier->counts.failed));
	result_add_string(&result, barrier->destination);
	result_add_time(&result, barrier->created_at);
	result_add_time(&result, barrier->finished_at);
	result_add_string(&result, barrier->last_error);
	result_end_row(&result);
	return (Datum) 0;
}

Datum
jmsq_troubled_barriers(PG_FUNCTION_ARGS)
{
	ResultSet result;

	arg_require(fcinfo, 0, "before");
	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (String, name, barrier_list_troubled(PG_GETARG_INT64(0)))
	{
		result_add_string(&result, strVal(name));
		result_end_row(&result);
	}
	return (Datum) 0;
}
