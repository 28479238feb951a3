/*
 * tenant_limit.h
 *	  The rows that give single tenants limits of their own.
 */
#ifndef JMSQ_TENANT_LIMIT_H
#define JMSQ_TENANT_LIMIT_H

#include "tables/destination.h"

#define LIMIT_OF_QUEUE (-1)

/* 0 is no limit. */
typedef struct TenantLimit
{
	int32 max_in_flight;
	int32 rate;
} TenantLimit;

/* Either limit can be LIMIT_OF_QUEUE. */
extern TenantLimit tenant_limit_read(const Destination *queue, TenantKey tenant);

/* For these, the caller must be changing or removing the queue's own row. */
extern void tenant_limit_write(const Destination *queue, TenantKey tenant, text *name,
							   TenantLimit limit);
extern void tenant_limit_delete_all(const Destination *queue);

#endif
