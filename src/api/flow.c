/*
 * flow.c
 *	  The functions that say what holds a queue back, and the one that ends its retries' wait.
 *
 * A monitor is shown ids and numbers.  Words that can quote a group, a tenant or a failure take the
 * right to browse.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "ops/bulk.h"
#include "ops/diagnose.h"
#include "ops/hold_up.h"
#include "queue/count.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/segment.h"

#define MSECS_PER_SEC 1000.0

SQL_FUNCTION(jmsq_diagnose);
SQL_FUNCTION(jmsq_retry_now);
SQL_FUNCTION(jmsq_hold_ups);
SQL_FUNCTION(jmsq_main_obstacle);
SQL_FUNCTION(jmsq_flow);

Datum
jmsq_diagnose(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Diagnosis, diagnosis, diagnose_queue(name))
	{
		result_add_string(&result, diagnosis->obstacle);
		result_add(&result, Int64GetDatum(diagnosis->messages));
		result_add_time(&result, diagnosis->until);
		result_add_string(&result, diagnosis->detail);
		result_add_string(&result, diagnosis->remedy);
		result_end_row(&result);
	}
	return (Datum) 0;
}

Datum
jmsq_retry_now(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.retry_now()", "destination");

	/* It deletes and moves nothing, so NULL can mean the default. */
	PG_RETURN_INT64(bulk_retry_now(name, PG_ARGISNULL(1) ? filter_compile("TRUE")
														 : arg_bulk_filter(fcinfo, 1)));
}

static void
add_hold_up(ResultSet *result, Obstacle obstacle, Obstacle cause, const HoldUp *hold_up,
			bool may_browse)
{
	if (hold_up->messages == 0)
		return;
	result_add_string(result, obstacle_name(obstacle));
	result_add(result, Int64GetDatum(hold_up->messages));
	result_add_time(result, hold_up->since);
	result_add_time(result, hold_up->until);
	result_add(result, Int64GetDatum(hold_up->id));
	result_add_string(result, obstacle_name(cause));
	result_add_string(result, may_browse ? hold_up->detail : NULL);
	result_end_row(result);
}

Datum
jmsq_hold_ups(PG_FUNCTION_ARGS)
{
	const Destination *queue = arg_begin_monitoring(fcinfo);
	const HoldUps *hold_ups;
	ResultSet result;
	bool may_browse;

	result_begin(&result, fcinfo);
	if (queue == NULL || queue->kind == KIND_TOPIC)
		return (Datum) 0;
	may_browse = (rights_on(GetUserId(), queue->name) & RIGHT_BROWSE) != 0;
	hold_ups = hold_up_count(queue, HOLD_UP_QUICK);
	for (int cause = 0; cause < OBSTACLE_COUNT; cause++)
	{
		add_hold_up(&result, cause, cause, &hold_ups->own[cause], may_browse);
		add_hold_up(&result, OBSTACLE_GROUP, cause, &hold_ups->behind[cause], may_browse);
	}
	return (Datum) 0;
}

Datum
jmsq_main_obstacle(PG_FUNCTION_ARGS)
{
	const Destination *queue = arg_begin_monitoring(fcinfo);
	const char *name =
		queue == NULL || queue->kind == KIND_TOPIC ? NULL : obstacle_name(hold_up_main(queue));

	if (name == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

static void
add_tenants(ResultSet *result, const Destination *queue)
{
	bool has_tenants = queue->tenant_property != NULL && queue->kind != KIND_TOPIC;
	List *tenants =
		has_tenants ? count_by_tenant(queue, GetActiveSnapshot(), segment_clock()) : NIL;
	int64 most_ready = 0;

	foreach_ptr (const TenantCounts, tenant, tenants)
		most_ready = Max(most_ready, tenant->counts.ready);
	result_add_if(result, Int64GetDatum(list_length(tenants)), has_tenants);
	result_add_if(result, Int64GetDatum(most_ready), has_tenants);
}

Datum
jmsq_flow(PG_FUNCTION_ARGS)
{
	const Destination *destination = arg_begin_monitoring(fcinfo);
	ResultSet result;

	result_begin(&result, fcinfo);
	if (destination == NULL)
		return (Datum) 0;
	result_add(&result, Int32GetDatum(destination->max_in_flight));
	result_add(&result, Float8GetDatum(destination->rate * MSECS_PER_SEC /
									   (double) destination->rate_period_ms));
	add_tenants(&result, destination);
	result_add(&result, Int64GetDatum(destination->retention_ms));
	result_end_row(&result);
	return (Datum) 0;
}
