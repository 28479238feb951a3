/*
 * limit.h
 *	  Whether a queue's limits, or a tenant's, let one more message go out.
 */
#ifndef JMSQ_LIMIT_H
#define JMSQ_LIMIT_H

#include "queue/rate.h"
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
} Limited;

/* One receive's dealings with the limits. */
typedef struct Limiter
{
	TablePair *tables;
	const Destination *queue;
	TimestampTz now;
	TimestampTz steady_now; /* the same moment, on the clock of rates */
	TablePair windows;
	Rate queue_rate;  /* read when it is first needed */
	Rate tenant_rate; /* of the last message that was asked about */
	int tenant_count;
	TenantKey tenants[16]; /* the first that were found to be under a max_in_flight */
} Limiter;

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
 * For a receive.  The first takes the queue's LOCK_FLOW, unless nothing is to be delivered, and
 * then sets "now".  Earlier deliveries must have been flushed before each question, and before the
 * end. Spending is for the message that was asked about last.
 */
extern void limit_begin(Limiter *limiter, TablePair *tables, const Destination *queue,
						bool delivers);
extern Limited limit_ask(Limiter *limiter, const MessageRow *message);
extern void limit_spend(Limiter *limiter);
extern void limit_end(Limiter *limiter);

/* Before the end: counts the holds of a large batch, so that the next receive need not. */
extern void limit_count_batch(Limiter *limiter, int held);

/* The same question, for one who will not act on the answer. */
extern Limited limit_check(TablePair *tables, const Destination *queue, const MessageRow *message);

/* For a message that counts as in flight already: is that one too many? */
extern bool limit_is_passed(TablePair *tables, const Destination *queue, const MessageRow *message,
							TimestampTz now);

/* Reads the queue if nothing is known of what it has in flight, so that no receive has to. */
extern void limit_prepare(const Destination *queue);

#endif
