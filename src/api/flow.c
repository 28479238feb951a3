/*
 * flow.c
 *	  The functions behind the view jmsq.flow, and what jmsq.health() says of a backlog.
 *
 * A monitor is shown ids and numbers.  Words that can quote a group, a tenant or a failure take the
 * right to browse.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "api/args.h"
#include "api/result.h"
#include "ops/hold_up.h"
#include "queue/count.h"
#include "session/rights.h"
#include "shmem/segment.h"

#define MSECS_PER_SEC 1000.0

SQL_FUNCTION(jmsq_hold_ups);
SQL_FUNCTION(jmsq_flow);

Datum
jmsq_hold_ups(PG_FUNCTION_ARGS)
{
	const Destination *queue = arg_begin_monitoring(fcinfo);
	ResultSet result;
	ListCell *cell;

	result_begin(&result, fcinfo);
	if (queue == NULL || queue->kind == KIND_TOPIC)
		return (Datum) 0;
	foreach (cell, hold_up_sample(queue))
	{
		const HoldUp *hold_up = lfirst(cell);
		bool may_browse = (rights_on(GetUserId(), queue->name) & RIGHT_BROWSE) != 0;

		result_add(&result, Int64GetDatum(hold_up->id));
		result_add(&result, Int64GetDatum(hold_up->ready_since));
		result_add_string(&result, hold_up->obstacle);
		result_add(&result, Int64GetDatum(hold_up->cause_id));
		result_add_string(&result, hold_up->cause.obstacle);
		result_add_string(&result, may_browse ? hold_up->cause.detail : NULL);
		result_end_row(&result);
	}
	return (Datum) 0;
}

static void
add_tenants(ResultSet *result, const Destination *queue)
{
	bool has_tenants = queue->tenant_property != NULL && queue->kind != KIND_TOPIC;
	List *tenants =
		has_tenants ? count_by_tenant(queue, GetActiveSnapshot(), segment_clock()) : NIL;
	int64 most_ready = 0;
	ListCell *cell;

	foreach (cell, tenants)
		most_ready = Max(most_ready, ((TenantCounts *) lfirst(cell))->counts.ready);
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
