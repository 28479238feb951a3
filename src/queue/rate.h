/*
 * rate.h
 *	  Keeps the deliveries of a queue or a tenant within a rate.
 */
#ifndef JMSQ_RATE_H
#define JMSQ_RATE_H

#include "tables/destination.h"
#include "tables/rate_window.h"

/* One receive's view of a rate.  With a limit of 0 there is none, and nothing else is set. */
typedef struct Rate
{
	int32 limit;
	Store *store;
	const Destination *queue;
	TenantKey tenant; /* TENANT_UNTAGGED for the whole queue's */
	RateWindow window;
	int32 spent; /* since the read */
} Rate;

extern void rate_read(Rate *rate, Store *store, const Destination *queue, TenantKey tenant,
					  int32 limit);

/* How many microseconds after "now", on segment_steady_clock(), one more may go out; or 0. */
extern int64 rate_wait(const Rate *rate, TimestampTz now);

/* Records what has been spent, as of this moment.  LOCK_FLOW has been held since the read. */
extern void rate_write(Rate *rate);

#endif
