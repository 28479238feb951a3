/*
 * limit.h
 *	  Whether a queue's limits, or a tenant's, let one more message go out.
 */
#ifndef JMSQ_LIMIT_H
#define JMSQ_LIMIT_H

#include "shmem/blocker.h"
#include "tables/destination.h"
#include "tables/message.h"

typedef enum LimitKind
{
	LIMIT_NONE,
	LIMIT_IN_FLIGHT,
	LIMIT_RATE,
	LIMIT_TENANT_IN_FLIGHT,
	LIMIT_TENANT_RATE,
	LIMIT_TENANT_PAUSED
} LimitKind;

/* The limit that holds a message back. */
typedef struct Limited
{
	LimitKind kind;
	int32 value;
	Blocker blocker;
	bool is_crowded_out; /* it is a rate, whose bucket finds no place in shared memory */
} Limited;

static inline bool
limit_is_on_flight(const Destination *queue)
{
	return queue->max_in_flight > 0 ||
		   (queue->tenant_property != NULL &&
			(queue->tenant_max_in_flight > 0 || queue->has_tenant_limits));
}

static inline bool
limit_is_on_rate(const Destination *queue)
{
	return queue->rate > 0 ||
		   (queue->tenant_property != NULL && (queue->tenant_rate > 0 || queue->has_tenant_limits));
}

static inline bool
limit_is_on(const Destination *queue)
{
	return limit_is_on_flight(queue) || limit_is_on_rate(queue);
}

static inline bool
limit_is_tenants(LimitKind kind)
{
	return kind >= LIMIT_TENANT_IN_FLIGHT;
}

/*
 * To act on the answer, hold the queue's LOCK_FLOW from before the check until the delivery has
 * been flushed.  Earlier deliveries must have been flushed too.
 */
extern Limited limit_check(TablePair *tables, const Destination *queue, const MessageRow *message,
						   TimestampTz now);
extern void limit_spend(const Destination *queue, const MessageRow *message);

/* For a message that counts as in flight already: is that one too many? */
extern bool limit_is_passed(TablePair *tables, const Destination *queue, const MessageRow *message,
							TimestampTz now);

/* Reads the queue if nothing is known of what it has in flight, so that no receive has to. */
extern void limit_prepare(TablePair *tables, const Destination *queue, TimestampTz now);

#endif
