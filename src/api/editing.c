/*
 * editing.c
 *	  The SQL functions for one message: cancel, reschedule, amend and explain.
 */
#include "postgres.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/duration.h"
#include "message/properties.h"
#include "ops/edit.h"
#include "ops/explain.h"
#include "session/connection.h"

SQL_FUNCTION(jmsq_cancel);
SQL_FUNCTION(jmsq_reschedule);
SQL_FUNCTION(jmsq_amend);
SQL_FUNCTION(jmsq_explain);

static int64
arg_id(FunctionCallInfo fcinfo)
{
	arg_require(fcinfo, 1, "id");
	return PG_GETARG_INT64(1);
}

Datum
jmsq_cancel(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.cancel()", "destination");

	PG_RETURN_BOOL(edit_cancel(name, arg_id(fcinfo)));
}

Datum
jmsq_reschedule(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.reschedule()", "destination");
	int64 delay_ms = arg_duration(fcinfo, 2, "delay_ms", 0, 0);
	TimestampTz deliver_at = arg_deliver_at(fcinfo, 3, 2, TIME_KEPT);
	int rank = arg_rank(fcinfo, 4, RANK_KEPT);

	if (!PG_ARGISNULL(2))
		deliver_at = duration_add(segment_clock(), delay_ms);
	if (deliver_at == TIME_KEPT && rank == RANK_KEPT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("nothing to reschedule"),
				errhint("Give delay_ms, deliver_at or priority. delay_ms => 0 means now."));
	PG_RETURN_BOOL(edit_reschedule(name, arg_id(fcinfo), deliver_at, rank));
}

Datum
jmsq_amend(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.amend()", "destination");
	Amendment amendment = {.body = fcinfo->args[2],
						   .has_properties = !PG_ARGISNULL(3),
						   .properties = arg_properties(fcinfo, 3)};

	if (properties_get_stored(amendment.properties, PROPERTY_JOIN).type != SELECTOR_NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("only a send can join a barrier"),
				errhint("Cancel the message, and send it again. A member stays one without %s.",
						PROPERTY_JOIN));
	body_prepare(&amendment.converter, arg_type(fcinfo, 2), NULL);
	PG_RETURN_BOOL(edit_amend(name, arg_id(fcinfo), &amendment));
}

Datum
jmsq_explain(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Explanation, explanation, explain_message(name, arg_id(fcinfo)))
	{
		result_add_string(&result, result_state_name(explanation->verdict.state));
		result_add_string(&result, obstacle_name(explanation->verdict.obstacle));
		result_add_time(&result, explanation->verdict.until);
		result_add_string(&result, explanation->detail);
		result_end_row(&result);
	}
	return (Datum) 0;
}
