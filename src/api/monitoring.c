/*
 * monitoring.c
 *	  The functions behind the views and jmsq.health().
 *
 * Anyone can call them, so each shows only what the current user may see.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/duration.h"
#include "destination/resolve.h"
#include "queue/count.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/prepared.h"
#include "shmem/stats.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"
#include "shmem/write_failure.h"

SQL_FUNCTION(jmsq_destinations);
SQL_FUNCTION(jmsq_status);
SQL_FUNCTION(jmsq_deliveries);
SQL_FUNCTION(jmsq_tenants);
SQL_FUNCTION(jmsq_grants);
SQL_FUNCTION(jmsq_worker_can_start);
SQL_FUNCTION(jmsq_clock_lead);
SQL_FUNCTION(jmsq_write_failure);

static int
count_attached(const Destination *destination)
{
	int count = 0;

	for (int i = 0; i < destination->attached_count; i++)
		count += liveness_is_alive(destination->attached[i]);
	return count;
}

static void
add_destination(ResultSet *result, Destination *destination)
{
	destination_spell_out_defaults(destination);
	result_add_string(result, destination->name);
	result_add_string(result, destination_kind_name(destination->kind));
	result_add(result, BoolGetDatum(destination->transient));
	result_add(result, BoolGetDatum(destination->paused));
	result_add(result, Int32GetDatum(destination->max_deliveries));
	result_add(result, Int64GetDatum(destination->redelivery_delay_ms));
	result_add(result, Float8GetDatum(destination->redelivery_multiplier));
	result_add(result, Int64GetDatum(destination->max_redelivery_delay_ms));
	result_add_string(result, destination->dead_letter_queue);
	result_add_string(result, destination->expiry_queue);
	result_add(result, Int64GetDatum(destination->default_ttl_ms));
	result_add(result, Int64GetDatum(destination->max_length));
	result_add(result, Int64GetDatum(destination->dedupe_window_ms));

	/* A monitor sees names and numbers, but a selector can quote business data. */
	result_add_string(result, destination->topic);
	result_add_string(result, resolve_is_listed(destination, false) ? destination->selector : NULL);
	result_add(result, BoolGetDatum(destination->shared));
	result_add(result, BoolGetDatum(destination->no_local));
	result_add_string(result, GetUserNameFromId(stored_role_id(&destination->creator), true));
	result_add(result, Int32GetDatum(count_attached(destination)));
	result_end_row(result);
}

Datum
jmsq_destinations(PG_FUNCTION_ARGS)
{
	bool for_monitoring = arg_bool(fcinfo, 0, false);
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (Destination, destination, destination_read_all())
		if (resolve_is_listed(destination, for_monitoring))
			add_destination(&result, destination);
	return (Datum) 0;
}

static void
add_age(ResultSet *result, TimestampTz since, TimestampTz now)
{
	Interval *age = palloc0(sizeof(Interval));

	if (since != TIME_NEVER)
		age->time = Max(now - since, 0);
	result_add_if(result, IntervalPGetDatum(age), since != TIME_NEVER);
}

static void
add_counts(ResultSet *result, const QueueCounts *counts, TimestampTz now)
{
	result_add(result, Int64GetDatum(counts->ready));
	result_add(result, Int64GetDatum(counts->delayed));
	result_add(result, Int64GetDatum(counts->in_flight));
	add_age(result, counts->ready_since, now);
}

static void
add_status(ResultSet *result, const Destination *destination)
{
	TimestampTz now = segment_clock();
	QueueCounts counts = count_messages(destination, GetActiveSnapshot(), now);
	QueueFacts facts;

	prepared_settle();
	facts = stats_facts(destination->id);
	add_counts(result, &counts, now);
	result_add(result, Int32GetDatum(waiter_count(destination->id)));
	for (int counter = 0; counter <= COUNTER_UNROUTED; counter++)
		result_add(result, Int64GetDatum(facts.counters[counter]));
	add_age(result, facts.delivered_at == 0 ? TIME_NEVER : facts.delivered_at, now);
	add_age(result, counts.held_since, now);
	result_add_if(result, Int32GetDatum(counts.oldest_holder_pid), counts.in_flight > 0);
	result_end_row(result);
}

Datum
jmsq_status(PG_FUNCTION_ARGS)
{
	const Destination *destination = arg_begin_monitoring(fcinfo);
	ResultSet result;

	result_begin(&result, fcinfo);
	if (destination != NULL)
		add_status(&result, destination);
	return (Datum) 0;
}

Datum
jmsq_deliveries(PG_FUNCTION_ARGS)
{
	const Destination *queue = arg_begin_monitoring(fcinfo);
	ResultSet result;
	QueueFacts facts;

	result_begin(&result, fcinfo);
	if (queue == NULL || queue->kind == KIND_TOPIC)
		return (Datum) 0;
	prepared_settle();
	facts = stats_facts(queue->id);
	result_add(&result, Int64GetDatum(facts.counters[COUNTER_DELIVERED]));
	result_add(&result, Float8GetDatum(facts.deliveries.waited_usecs / USECS_PER_MSEC));
	result_add(&result, Int64GetDatum(facts.deliveries.settled));
	result_add(&result, Float8GetDatum(facts.deliveries.worked_usecs / USECS_PER_MSEC));
	result_add(&result, Int32GetDatum(facts.recent.count));
	result_add(&result, Int32GetDatum(pg_popcount32(facts.recent.bits)));
	add_age(&result, facts.recent.failed_at == 0 ? TIME_NEVER : facts.recent.failed_at,
			segment_clock());
	result_end_row(&result);
	return (Datum) 0;
}

static int
compare_tenants(const ListCell *a, const ListCell *b)
{
	text *first = ((const TenantCounts *) lfirst(a))->name;
	text *second = ((const TenantCounts *) lfirst(b))->name;

	if (first == NULL || second == NULL)
		return (first == NULL) - (second == NULL);
	return DatumGetInt32(
		DirectFunctionCall2(byteacmp, PointerGetDatum(first), PointerGetDatum(second)));
}

/* A tenant's name is a message's property, so it takes the right to browse. */
Datum
jmsq_tenants(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	Destination *queue;
	TimestampTz now;
	ResultSet result;
	List *tenants;

	connection_begin_read();
	result_begin(&result, fcinfo);
	queue = resolve_queue(name, RIGHT_BROWSE);
	now = segment_clock();
	tenants = queue == NULL ? NIL : count_by_tenant(queue, GetActiveSnapshot(), now);
	list_sort(tenants, compare_tenants);
	foreach_ptr (const TenantCounts, tenant, tenants)
	{
		result_add_if(&result, PointerGetDatum(tenant->name), tenant->name != NULL);
		add_counts(&result, &tenant->counts, now);
		result_end_row(&result);
	}
	return (Datum) 0;
}

static char *
list_rights(int rights)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int right = RIGHT_SEND; right < RIGHT_ALL; right <<= 1)
		if (rights & right)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", rights_name(right));
	return list.data;
}

Datum
jmsq_grants(PG_FUNCTION_ARGS)
{
	Oid user = GetUserId();
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Permission, permission, permission_read_all())
	{
		bool is_public = !OidIsValid(permission->role.id);
		const char *role = is_public ? "public" : GetUserNameFromId(permission->role.id, true);

		if (role == NULL || !(is_public || rights_is_administrator(user) ||
							  has_privs_of_role(user, permission->role.id)))
			continue;
		result_add_string(&result, permission->pattern);
		result_add_string(&result, role);
		result_add_string(&result, list_rights(permission->rights));
		result_end_row(&result);
	}
	return (Datum) 0;
}

/* This is also the check of rights for all of jmsq.health(). */
Datum
jmsq_worker_can_start(PG_FUNCTION_ARGS)
{
	connection_begin_read();
	AcceptInvalidationMessages();
	if (!rights_may_monitor() && rights_on(GetUserId(), NULL) == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: role \"%s\" has no right on any queue",
					   GetUserNameFromId(GetUserId(), false)),
				errhint("The database's owner can give it one with jmsq.grant. A member of "
						"pg_monitor sees the counts of every queue."));
	PG_RETURN_BOOL(worker_state_status() != WORKER_NO_SLOT);
}

Datum
jmsq_clock_lead(PG_FUNCTION_ARGS)
{
	Interval *lead = palloc0(sizeof(Interval));

	connection_begin_read();
	lead->time = segment_clock_lead();
	PG_RETURN_INTERVAL_P(lead);
}

Datum
jmsq_write_failure(PG_FUNCTION_ARGS)
{
	ResultSet result;
	TimestampTz failed_at;
	Oid table;

	connection_begin_read();
	result_begin(&result, fcinfo);
	table = write_failure_read(&failed_at);
	if (OidIsValid(table))
	{
		result_add(&result, ObjectIdGetDatum(table));
		result_add_time(&result, failed_at);
		result_end_row(&result);
	}
	return (Datum) 0;
}
