/*
 * rate_window.h
 *	  The rows that say when a queue or a tenant with a rate has lately delivered.
 */
#ifndef JMSQ_RATE_WINDOW_H
#define JMSQ_RATE_WINDOW_H

#include "base/position.h"
#include "store/store.h"

#define RATE_BURSTS 32

/* As it is stored.  A burst is some deliveries, and the time of the last.  The oldest is first. */
typedef struct RateWindow
{
	TimestampTz times[RATE_BURSTS];
	int32 counts[RATE_BURSTS];
} RateWindow;

/*
 * The tenant is TENANT_UNTAGGED for the whole queue.  A new window is all zeros.
 *
 * One who has the table open for writing has the queue's LOCK_FLOW too.  For such a one a missing
 * row is made now, so that a full disk stops a delivery before it is counted.  That may delete the
 * windows of other tenants that have nothing later than "idle".
 */
extern void rate_window_read(Store *store, QueueKey queue, TenantKey tenant, TimestampTz idle,
							 RateWindow *window);

/* No rollback undoes this.  The lock has been held since the read. */
extern void rate_window_write(Store *store, QueueKey queue, TenantKey tenant,
							  const RateWindow *window);

/* The queue's messages have all been deleted, so nobody is about to write one. */
extern void rate_window_delete_all(QueueKey queue);

#endif
