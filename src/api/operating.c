/*
 * operating.c
 *	  The SQL functions that create, repair and drop destinations, and grant rights.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/args.h"
#include "destination/admin.h"
#include "destination/create.h"
#include "maintenance/maintenance.h"
#include "ops/bulk.h"
#include "ops/grant.h"
#include "session/connection.h"
#include "session/rights.h"
#include "session/transaction.h"

SQL_FUNCTION(jmsq_create_queue);
SQL_FUNCTION(jmsq_create_topic);
SQL_FUNCTION(jmsq_purge);
SQL_FUNCTION(jmsq_purge_ids);
SQL_FUNCTION(jmsq_move);
SQL_FUNCTION(jmsq_redrive);
SQL_FUNCTION(jmsq_redrive_ids);
SQL_FUNCTION(jmsq_reclaim);
SQL_FUNCTION(jmsq_drop);
SQL_FUNCTION(jmsq_maintain);
SQL_FUNCTION(jmsq_grant);
SQL_FUNCTION(jmsq_revoke);
SQL_FUNCTION(jmsq_my_rights);

Datum
jmsq_create_queue(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		create_explicitly(arg_begin_managing(fcinfo, "jmsq.create_queue()", "name"), KIND_QUEUE));
}

Datum
jmsq_create_topic(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		create_explicitly(arg_begin_managing(fcinfo, "jmsq.create_topic()", "name"), KIND_TOPIC));
}

Datum
jmsq_purge(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.purge()", "destination");

	PG_RETURN_INT64(bulk_purge(name, arg_bulk_filter(fcinfo, 1), NULL));
}

/* A copy, since it will be sorted. */
static BulkIds
read_ids(FunctionCallInfo fcinfo, int number)
{
	ArrayType *array = DatumGetArrayTypePCopy(PointerGetDatum(arg_array(fcinfo, number, "ids")));

	return (BulkIds){(int64 *) ARR_DATA_PTR(array),
					 ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array))};
}

Datum
jmsq_purge_ids(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.purge_ids()", "destination");
	BulkIds only = read_ids(fcinfo, 1);

	PG_RETURN_INT64(bulk_purge(name, arg_bulk_filter(fcinfo, 2), &only));
}

Datum
jmsq_move(PG_FUNCTION_ARGS)
{
	const char *source = arg_begin_managing(fcinfo, "jmsq.move()", "source");
	const char *target = arg_name(fcinfo, 1, "target");
	const Filter *filter = arg_bulk_filter(fcinfo, 2);

	PG_RETURN_INT64(bulk_move(source, target, filter, arg_limit(fcinfo, 3)));
}

Datum
jmsq_redrive(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.redrive()", "dead_letter_queue");
	const Filter *filter = arg_bulk_filter(fcinfo, 1);

	PG_RETURN_INT64(bulk_redrive(name, filter, arg_limit(fcinfo, 2), NULL));
}

Datum
jmsq_redrive_ids(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.redrive_ids()", "dead_letter_queue");
	BulkIds only = read_ids(fcinfo, 1);

	PG_RETURN_INT64(bulk_redrive(name, arg_bulk_filter(fcinfo, 2), PG_INT64_MAX, &only));
}

Datum
jmsq_reclaim(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.reclaim()", "destination");

	PG_RETURN_INT64(bulk_reclaim(name, arg_bulk_filter(fcinfo, 1)));
}

/* A removal asks whether its transaction has written, so this confirms only afterwards. */
Datum
jmsq_drop(PG_FUNCTION_ARGS)
{
	bool was_there;

	connection_begin_write("jmsq.drop()");
	was_there = admin_drop(arg_name(fcinfo, 0, "destination"), arg_bool(fcinfo, 1, false));
	transaction_confirm_durably();
	PG_RETURN_BOOL(was_there);
}

/* It does only what the worker would, so the right to manage any name is enough. */
Datum
jmsq_maintain(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.maintain()");
	rights_require(NULL, RIGHT_MANAGE);
	PG_RETURN_INT64(maintenance_all());
}

static Datum
change_rights(FunctionCallInfo fcinfo, bool grant)
{
	const char *pattern;
	int rights;

	connection_begin_write(grant ? "jmsq.grant()" : "jmsq.revoke()");
	transaction_confirm_durably();
	rights_require_administrator(grant ? "grant rights" : "revoke rights");
	pattern = arg_pattern(fcinfo, 0, "pattern");
	arg_require(fcinfo, 1, "role");
	arg_require(fcinfo, 2, "rights");
	rights = rights_parse(arg_keyword(fcinfo, 2, "rights"));
	(grant ? grant_give : grant_take_back)(pattern, arg_string(fcinfo, 1, "role", MAX_HEADER_BYTES),
										   rights);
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

Datum
jmsq_my_rights(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, true);
	int rights;

	connection_begin_read();
	rights = rights_on(GetUserId(), name);
	for (int right = RIGHT_SEND; right < RIGHT_ALL; right <<= 1)
		if (rights & right)
			accumArrayResult(names, CStringGetTextDatum(rights_name(right)), false, TEXTOID,
							 CurrentMemoryContext);
	return makeArrayResult(names, CurrentMemoryContext);
}
