/*
 * waking.c
 *	  The SQL functions listen, unlisten, channel and wake, and the procedure wait.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"

#include "api/args.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "ops/receive.h"
#include "session/connection.h"
#include "session/rights.h"

SQL_FUNCTION(jmsq_listen);
SQL_FUNCTION(jmsq_unlisten);
SQL_FUNCTION(jmsq_channel);
SQL_FUNCTION(jmsq_wait);
SQL_FUNCTION(jmsq_wake);

/* LISTEN itself makes the same checks. */
static void
check_can_listen(const char *function)
{
	PreventCommandDuringRecovery(function);
	if (InSecurityRestrictedOperation() || MyBackendType != B_BACKEND)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot execute %s here", function),
				errhint("Listen from a client's connection."));
}

Datum
jmsq_listen(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	const char *channel = name_channel(name);

	check_can_listen("jmsq.listen()");
	connection_begin_read();
	resolve_queue(name, RIGHT_RECEIVE | RIGHT_BROWSE);
	Async_Listen(channel);
	PG_RETURN_TEXT_P(cstring_to_text(channel));
}

Datum
jmsq_unlisten(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");

	check_can_listen("jmsq.unlisten()");
	connection_begin_read();
	Async_Unlisten(name_channel(name));
	PG_RETURN_VOID();
}

Datum
jmsq_channel(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");

	connection_begin_read();
	PG_RETURN_TEXT_P(cstring_to_text(name_channel(name)));
}

static char **
read_names(FunctionCallInfo fcinfo, int *count)
{
	Datum *elements = arg_text_array(fcinfo, 0, "destinations", count);
	char **names = palloc(*count * sizeof(char *));

	if (*count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("destinations is empty"),
				errhint("Name at least one queue or subscription."));
	for (int i = 0; i < *count; i++)
	{
		names[i] = TextDatumGetCString(elements[i]);
		resolve_check_name(names[i]);
	}
	return names;
}

/* As after a commit, the caller's next statement takes a new one. */
static void
forget_snapshots(void)
{
	ForgetPortalSnapshots();
	InvalidateCatalogSnapshot();
}

/*
 * A procedure or DO block would not expect a wait to commit its transaction.  But only that ends a
 * REPEATABLE READ snapshot, under which the caller could never receive what it has waited for.  One
 * that has written is left alone, since it holds vacuum back in any case.
 */
static BeforeSleep
choose_before_sleep(FunctionCallInfo fcinfo)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic || IsSubTransaction() ||
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return NULL;
	return SPI_inside_nonatomic_context() && !IsolationUsesXactSnapshot() ? forget_snapshots
																		  : SPI_commit;
}

Datum
jmsq_wait(PG_FUNCTION_ARGS)
{
	BeforeSleep before_sleep = choose_before_sleep(fcinfo);
	TupleDesc descriptor;
	char **names;
	int count;
	int ready;
	Datum value;
	bool is_null;

	PreventCommandDuringRecovery("jmsq.wait()");
	connection_begin_read();
	names = read_names(fcinfo, &count);
	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "jmsq.wait must return a row");

	SPI_connect_ext(before_sleep == SPI_commit ? SPI_OPT_NONATOMIC : 0);
	ready = receive_wait(names, count, arg_timeout(fcinfo, 1, TIMEOUT_FOR_EVER), before_sleep);
	SPI_finish();

	is_null = ready < 0;
	value = is_null ? (Datum) 0 : CStringGetTextDatum(names[ready]);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), &value, &is_null));
}

Datum
jmsq_wake(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "name");

	connection_begin_read();
	PG_RETURN_BOOL(receive_wake(name));
}
