/*
 * prefetching.c
 *	  The SQL function prefetch_limit.
 */
#include "postgres.h"

#include "api/args.h"
#include "destination/resolve.h"
#include "queue/limit.h"
#include "session/connection.h"
#include "tables/permission.h"

/* A consumer's death counts a delivery for all that it held, and a retry then goes alone. */
#define MIN_DELIVERIES_TO_PREFETCH 3

SQL_FUNCTION(jmsq_prefetch_limit);

/* A message that waits in a client takes a place or a turn, and can no longer be replaced. */
static bool
suits_prefetch(const Destination *queue)
{
	return !limit_is_on(queue) && queue->tenant_property == NULL &&
		   queue->last_value_property == NULL &&
		   (queue->max_deliveries <= 0 || queue->max_deliveries >= MIN_DELIVERIES_TO_PREFETCH);
}

Datum
jmsq_prefetch_limit(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, 0, "destination");
	int32 wanted = arg_int32(fcinfo, 1, "max_messages", 1, 1);
	const Destination *queue;

	connection_begin_read();
	queue = resolve_queue(name, RIGHT_RECEIVE);
	PG_RETURN_INT32(queue == NULL || suits_prefetch(queue) ? wanted : 1);
}
