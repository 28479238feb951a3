/*
 * handling.c
 *	  The SQL functions handle and unhandle, those behind their view, and the handlers' process.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "api/result.h"
#include "base/settings.h"
#include "ops/handle.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/runner_slot.h"
#include "shmem/worker_state.h"
#include "store/replica.h"
#include "tables/handler_failure.h"
#include "tables/schedule.h"
#include "worker/copies.h"
#include "worker/failure.h"
#include "worker/runner.h"

#define DEFAULT_TIMEOUT_MS 60000

/* A handler that fails is tried again several times within this. */
#define STILL_FAILING_MS 5000

SQL_FUNCTION(jmsq_handle);
SQL_FUNCTION(jmsq_unhandle);
SQL_FUNCTION(jmsq_handlers);
SQL_FUNCTION(jmsq_jobs_obstacle);

PGDLLEXPORT void jmsq_handler_main(Datum argument);

/* A runner starts here, since it needs this layer to build a value of the type jmsq.message. */
void
jmsq_handler_main(Datum argument)
{
	runner_main(result_message);
}

Datum
jmsq_handle(PG_FUNCTION_ARGS)
{
	Handler request = {0};

	connection_begin_write("jmsq.handle()");
	request.destination = arg_name(fcinfo, 0, "destination");
	arg_require(fcinfo, 1, "handler");
	request.workers = arg_int32(fcinfo, 2, "workers", 1, 1);
	request.selector = arg_selector(fcinfo, 3);
	request.timeout_ms = arg_duration(fcinfo, 4, "timeout_ms", 1, DEFAULT_TIMEOUT_MS);
	PG_RETURN_BOOL(handle_set(&request, PG_GETARG_OID(1)));
}

Datum
jmsq_unhandle(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.unhandle()");
	PG_RETURN_BOOL(handle_remove(arg_name(fcinfo, 0, "destination")));
}

static const char *
function_name(const Handler *handler, Oid function)
{
	if (OidIsValid(function))
		return DatumGetCString(DirectFunctionCall1(regprocout, ObjectIdGetDatum(function)));
	return quote_qualified_identifier(handler->function_schema, handler->function_name);
}

/* No attempt is spent, so no dead letter would ever tell of it. */
static bool
is_still_failing(const HandlerFailure *error, Blame blame)
{
	return error->blame == blame &&
		   !TimestampDifferenceExceeds(error->failed_at, GetCurrentTimestamp(), STILL_FAILING_MS);
}

static void
blame_server(HandlerVerdict *verdict, const char *error)
{
	verdict->problem =
		psprintf("The server is out of disk space or memory, or its disk fails, so no attempt is "
				 "spent. %s",
				 error);
	verdict->remedy = "Mend the cause, and it goes on by itself. The server's log has the error.";
}

Datum
jmsq_handlers(PG_FUNCTION_ARGS)
{
	ResultSet result;
	ListCell *cell;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach (cell, handler_read_all())
	{
		const Handler *handler = lfirst(cell);
		int rights = rights_on(GetUserId(), handler->destination);
		HandlerVerdict verdict;
		HandlerFailure error;
		const char *shown = NULL;

		if (rights == 0 && !rights_may_monitor() && !has_privs_of_role(GetUserId(), handler->owner))
			continue;
		verdict = handle_judge(handler);
		error = handler_failure_read(handler->queue, handler->revision);

		/* An error can quote a message. */
		if (error.text[0] != '\0')
			shown = (rights & RIGHT_BROWSE) ? error.text : failure_conceal(error.text);
		if (verdict.problem == NULL && is_still_failing(&error, BLAME_SERVER))
			blame_server(&verdict, shown);
		result_add_string(&result, handler->destination);
		result_add_string(&result, function_name(handler, verdict.function));
		result_add_string(&result, GetUserNameFromId(handler->owner, true));
		result_add(&result, Int32GetDatum(handler->workers));
		result_add(&result, Int32GetDatum(runner_slot_count(handler->queue)));
		result_add_string(&result, shown);
		result_add(&result, BoolGetDatum(is_still_failing(&error, BLAME_SETUP)));
		result_add_string(&result, verdict.problem);
		result_add_string(&result, verdict.remedy);
		result_end_row(&result);
	}
	return (Datum) 0;
}

static bool
has_jobs(void)
{
	return handler_read_all() != NIL || schedule_list(1) != NIL;
}

/* The worker's setting counts, not this connection's, unless no worker has looked yet. */
Datum
jmsq_jobs_obstacle(PG_FUNCTION_ARGS)
{
	JobsStatus status;

	connection_begin_read();
	status = worker_state_jobs_status();
	if (replica_is_subscriber())
		PG_RETURN_TEXT_P(cstring_to_text("subscriber"));
	if (status == JOBS_SWITCHED_OFF || (status == JOBS_NONE && !settings.run_jobs && has_jobs()))
		PG_RETURN_TEXT_P(cstring_to_text("switched off"));
	if (status == JOBS_RESTORING)
		PG_RETURN_TEXT_P(cstring_to_text("restoring"));
	if (status == JOBS_NO_SLOT)
		PG_RETURN_TEXT_P(cstring_to_text("no slot"));
	if (copies_hold_back_any())
		PG_RETURN_TEXT_P(cstring_to_text("copied"));
	PG_RETURN_NULL();
}
