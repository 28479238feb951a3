/*
 * bucket.h
 *	  The token buckets behind rate limits.
 */
#ifndef JMSQ_BUCKET_H
#define JMSQ_BUCKET_H

#include "base/position.h"
#include "shmem/segment.h"

/* It holds "rate" tokens, and gains that many in each period. */
typedef struct Bucket
{
	QueueId queue;
	TenantKey tenant; /* TENANT_UNTAGGED for the whole queue's */
	int32 rate;
	int64 period_ms;
} Bucket;

extern const SegmentArea bucket_area;

/* How many microseconds until it has a token, 0 for now; and whether it waits for a slot. */
extern int64 bucket_wait(const Bucket *bucket, bool *has_no_slot);

/* The caller has found a token, under a lock that keeps the bucket's other users out. */
extern void bucket_spend(const Bucket *bucket);

/* Frees the buckets of a queue that has been dropped.  It reads the whole table. */
extern void bucket_forget(QueueId queue);

#endif
