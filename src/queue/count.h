/*
 * count.h
 *	  Counts a queue's messages.
 */
#ifndef JMSQ_COUNT_H
#define JMSQ_COUNT_H

#include "utils/snapshot.h"

#include "store/store.h"
#include "tables/destination.h"

typedef struct QueueCounts
{
	int64 ready;
	int64 delayed;
	int64 in_flight;
	TimestampTz ready_since; /* of the oldest ready message, or TIME_NEVER */
	TimestampTz held_since;	 /* likewise, of those in flight */
	int32 oldest_holder_pid;
} QueueCounts;

extern QueueCounts count_messages(const Destination *queue, Snapshot snapshot, TimestampTz now);

typedef struct TenantCounts
{
	TenantKey key;
	text *name; /* or NULL */
	QueueCounts counts;
} TenantCounts;

/* A TenantCounts for each tenant that has a message.  It reads every row. */
extern List *count_by_tenant(const Destination *queue, Snapshot snapshot, TimestampTz now);

/* Has the tenant a row, if only a dead one?  It reads no more than the index. */
extern bool count_knows_tenant(const Destination *queue, TenantKey tenant);

typedef struct Length
{
	int64 rows;	   /* that are committed or this transaction's own */
	int64 expired; /* of those */
	int64 uncommitted;
	int64 last_uncommitted_id;
} Length;

/* Of the uncommitted rows it counts those up to an id, and this transaction's only if asked. */
extern Length count_length(TablePair *tables, const Destination *queue, int64 last_id,
						   bool with_own, TimestampTz now);

#endif
