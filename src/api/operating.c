/*
 * operating.c
 *	  The SQL functions that create, configure, repair and drop destinations, and grant rights.
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "api/args.h"
#include "destination/admin.h"
#include "destination/create.h"
#include "ops/bulk.h"
#include "ops/upkeep.h"
#include "session/connection.h"
#include "session/rights.h"

SQL_FUNCTION(jmsq_create_queue);
SQL_FUNCTION(jmsq_create_topic);
SQL_FUNCTION(jmsq_configure);
SQL_FUNCTION(jmsq_pause);
SQL_FUNCTION(jmsq_resume);
SQL_FUNCTION(jmsq_purge);
SQL_FUNCTION(jmsq_move);
SQL_FUNCTION(jmsq_redrive);
SQL_FUNCTION(jmsq_reclaim);
SQL_FUNCTION(jmsq_drop);
SQL_FUNCTION(jmsq_maintain);
SQL_FUNCTION(jmsq_grant);
SQL_FUNCTION(jmsq_revoke);

static char *
begin_with_name(FunctionCallInfo fcinfo, const char *function, const char *argument)
{
	connection_begin_write(function);
	return arg_name(fcinfo, 0, argument);
}

Datum
jmsq_create_queue(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		create_explicitly(begin_with_name(fcinfo, "jmsq.create_queue()", "name"), KIND_QUEUE));
}

Datum
jmsq_create_topic(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		create_explicitly(begin_with_name(fcinfo, "jmsq.create_topic()", "name"), KIND_TOPIC));
}

static double
arg_multiplier(FunctionCallInfo fcinfo, int number)
{
	double multiplier;

	if (PG_ARGISNULL(number))
		return SETTING_KEPT;
	multiplier = PG_GETARG_FLOAT8(number);
	if (!isfinite(multiplier) || multiplier < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("redelivery_multiplier %g is out of range", multiplier),
				errhint("Use 1 for a fixed delay, or more for a growing one."));
	return multiplier;
}

static char *
arg_target(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(number));
}

Datum
jmsq_configure(PG_FUNCTION_ARGS)
{
	const char *name = begin_with_name(fcinfo, "jmsq.configure()", "destination");
	Configuration changes;

	changes.max_deliveries = arg_int32(fcinfo, 1, "max_deliveries", 0, SETTING_KEPT);
	changes.redelivery_delay_ms = arg_duration(fcinfo, 2, "redelivery_delay_ms", 0, SETTING_KEPT);
	changes.redelivery_multiplier = arg_multiplier(fcinfo, 3);
	changes.max_redelivery_delay_ms =
		arg_duration(fcinfo, 4, "max_redelivery_delay_ms", 0, SETTING_KEPT);
	changes.dead_letter_queue = arg_target(fcinfo, 5);
	changes.expiry_queue = arg_target(fcinfo, 6);
	changes.default_ttl_ms = arg_duration(fcinfo, 7, "default_ttl_ms", 0, SETTING_KEPT);
	changes.max_length = arg_int64(fcinfo, 8, "max_length", 0, SETTING_KEPT);
	changes.dedupe_window_ms = arg_duration(fcinfo, 9, "dedupe_window_ms", 0, SETTING_KEPT);
	admin_configure(name, &changes);
	PG_RETURN_VOID();
}

Datum
jmsq_pause(PG_FUNCTION_ARGS)
{
	admin_set_paused(begin_with_name(fcinfo, "jmsq.pause()", "destination"), true);
	PG_RETURN_VOID();
}

Datum
jmsq_resume(PG_FUNCTION_ARGS)
{
	admin_set_paused(begin_with_name(fcinfo, "jmsq.resume()", "destination"), false);
	PG_RETURN_VOID();
}

/* A slip must not mean everything. */
static const Filter *
arg_bulk_filter(FunctionCallInfo fcinfo, int number)
{
	const Filter *filter = filter_compile(arg_selector(fcinfo, number));

	if (filter == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("selector is NULL or empty"),
				errhint("To mean every message, use 'TRUE' or leave the selector out."));
	return filter;
}

Datum
jmsq_purge(PG_FUNCTION_ARGS)
{
	const char *name = begin_with_name(fcinfo, "jmsq.purge()", "destination");

	PG_RETURN_INT64(bulk_purge(name, arg_bulk_filter(fcinfo, 1)));
}

Datum
jmsq_move(PG_FUNCTION_ARGS)
{
	const char *source = begin_with_name(fcinfo, "jmsq.move()", "source");
	const char *target = arg_name(fcinfo, 1, "target");
	const Filter *filter = arg_bulk_filter(fcinfo, 2);

	PG_RETURN_INT64(bulk_move(source, target, filter, arg_limit(fcinfo, 3)));
}

Datum
jmsq_redrive(PG_FUNCTION_ARGS)
{
	const char *name = begin_with_name(fcinfo, "jmsq.redrive()", "dead_letter_queue");
	const Filter *filter = arg_bulk_filter(fcinfo, 1);

	PG_RETURN_INT64(bulk_redrive(name, filter, arg_limit(fcinfo, 2)));
}

Datum
jmsq_reclaim(PG_FUNCTION_ARGS)
{
	const char *name = begin_with_name(fcinfo, "jmsq.reclaim()", "destination");

	PG_RETURN_INT64(bulk_reclaim(name, arg_bulk_filter(fcinfo, 1)));
}

Datum
jmsq_drop(PG_FUNCTION_ARGS)
{
	const char *name = begin_with_name(fcinfo, "jmsq.drop()", "destination");

	PG_RETURN_BOOL(admin_drop(name, arg_bool(fcinfo, 1, false)));
}

/* It does only what the worker would, so the right to manage any name is enough. */
Datum
jmsq_maintain(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.maintain()");
	rights_require(NULL, RIGHT_MANAGE);
	PG_RETURN_INT64(upkeep_all());
}

static Datum
change_rights(FunctionCallInfo fcinfo, bool grant)
{
	const char *pattern;
	int rights;

	connection_begin_write(grant ? "jmsq.grant()" : "jmsq.revoke()");
	rights_require_administrator(grant ? "grant rights" : "revoke rights");
	pattern = arg_pattern(fcinfo, 0, "pattern");
	arg_require(fcinfo, 1, "role");
	arg_require(fcinfo, 2, "rights");
	rights = rights_parse(arg_keyword(fcinfo, 2, "rights"));
	admin_change_rights(pattern, arg_keyword(fcinfo, 1, "role"), grant ? rights : 0,
						grant ? 0 : rights);
	PG_RETURN_VOID();
}

Datum
jmsq_grant(PG_FUNCTION_ARGS)
{
	return change_rights(fcinfo, true);
}

Datum
jmsq_revoke(PG_FUNCTION_ARGS)
{
	return change_rights(fcinfo, false);
}
