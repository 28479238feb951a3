/*
 * tenant_limit.h
 *	  The rows that give single tenants limits of their own, or pause them.
 */
#ifndef JMSQ_TENANT_LIMIT_H
#define JMSQ_TENANT_LIMIT_H

#include "tables/destination.h"

#define LIMIT_OF_QUEUE (-1)

/* Either limit can be 0 for none, or LIMIT_OF_QUEUE. */
typedef struct TenantLimit
{
	int32 max_in_flight;
	int32 rate;
	bool paused;

	/* Set by a read: others may see something else, now or soon; and whose change it is, if known.
	 */
	bool is_changing;
	TransactionId changer; /* never this transaction */

	text *name; /* set by tenant_limit_list() */
} TenantLimit;

#define TENANT_LIMIT_NONE ((TenantLimit){LIMIT_OF_QUEUE, LIMIT_OF_QUEUE})

/* These read what is last committed, plus this transaction's changes. */
extern TenantLimit tenant_limit_read(const Destination *queue, TenantKey tenant);
extern List *tenant_limit_list(const Destination *queue);

/* For these, this transaction must have changed or removed the queue's own row. */
extern void tenant_limit_write(const Destination *queue, TenantKey tenant, text *name,
							   TenantLimit limit);
extern void tenant_limit_delete_all(const Destination *queue);

/* For a subscription that has become durable, or has ceased to be. */
extern void tenant_limit_move_all(const Destination *queue);

#endif
