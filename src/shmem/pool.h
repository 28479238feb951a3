/*
 * pool.h
 *	  The fixed pools that hold what shared memory knows of each queue.  Private to src/shmem.
 *
 * Hints have owners, which are queues or tenants.  Senders choose how many tenants there are, so
 * those have pools of their own, where they cannot evict a queue's counters.
 *
 * An owner belongs to one pool, whose lock guards every field below.  The lock is taken before
 * a worker state's spinlock, and is never held together with the waiters' lock or another pool's.
 * The segment is mapped at different addresses, so links are indexes.  Index 0 is never used.
 */
#ifndef JMSQ_POOL_H
#define JMSQ_POOL_H

#include "shmem/hint.h"
#include "shmem/stats.h"

#define POOL_COUNT 16

typedef int32 Link;

typedef struct RangeNode
{
	Range range;

	/*
	 * Of a reopened span, the hint's number of checkouts when it was added.  Among the ranges, it
	 * is not 0 for an uncommitted insert, which may overlap the others.
	 */
	uint64 stamp;
	Link next;
} RangeNode;

/* The arrays are indexed by "unlogged". */
typedef struct HintEntry
{
	int64 tag;
	uint64 version; /* unique within the pool; rises with each checkin */
	uint64 checkouts;
	TimestampTz saved_at;
	int64 removed_at_tidy;
	Link ranges[2];
	Link reopened[2]; /* newest first */
	Link owner;
	Link next;	/* in the owner's list, which has the most recently used first */
	uint8 kind; /* a HintKind */
	bool used_lately;
} HintEntry;

typedef struct OwnerEntry
{
	HintOwner id;
	Oid database; /* InvalidOid if the entry is free */
	Link next;	  /* in its bucket */
	Link hints;
	bool used_lately;
} OwnerEntry;

/* An owner that is a queue. */
typedef struct QueueEntry
{
	OwnerEntry owner;
	bool found_empty;		 /* by a receive, since the last notification */
	TimestampTz maintain_at; /* when the worker should look at the queue */
	TimestampTz rescan_at;	 /* when the receivers' hints stop being valid */
	int64 removed;			 /* rows deleted by committed transactions */
	QueueFacts facts;
	uint64 generation;	 /* is part of the tags of the tenants' hints, and changes to drop them */
	int64 last_taken_id; /* no message of a group with a higher id has gone out */
	int64 named_at;		 /* when jmsq.wait last named the queue */
	TimestampTz window_start; /* since when "window_deliveries" have been counted */
	int64 window_deliveries;
	TimestampTz busy_until;
	uint32 limited_ranks; /* those in which a tenant's limits have been checked */
} QueueEntry;

/* Which members of an array are in use. */
typedef struct Usage
{
	int capacity;
	int count;	  /* members in use */
	Link touched; /* no higher member has ever been used */
	Link free;
	Link hand; /* the last one considered for eviction */
} Usage;

typedef struct PoolHeader
{
	LWLock lock;
	uint64 counter; /* the source of epochs and versions */
	Usage owners;
	Usage hints;
	Usage nodes;
} PoolHeader;

/* One process's pointers to a pool. */
typedef struct Pool
{
	int number;
	PoolHeader *header;
	Link *buckets; /* as many as owners */

	/* A pool has either the first two or the third.  All go by the owner's link. */
	QueueEntry *queues;
	bool *to_notify;
	OwnerEntry *tenants;

	HintEntry *hints;
	RangeNode *nodes;
} Pool;

extern void pool_attach(SegmentLayout *layout);

extern Pool *pool_lock_owner(HintOwner id);
extern Pool *pool_lock_number(int number);
extern void pool_unlock(Pool *pool);

/* Entering an owner evicts another if the pool is full. */
extern OwnerEntry *pool_find_owner(Pool *pool, HintOwner id);
extern OwnerEntry *pool_enter_owner(Pool *pool, HintOwner id);
extern void pool_remove_owner(Pool *pool, OwnerEntry *owner);

static inline Pool *
pool_lock(QueueId id)
{
	return pool_lock_owner(hint_owner_queue(id));
}

static inline QueueEntry *
pool_find_queue(Pool *pool, QueueId id)
{
	return (QueueEntry *) pool_find_owner(pool, hint_owner_queue(id));
}

static inline QueueEntry *
pool_enter_queue(Pool *pool, QueueId id)
{
	return (QueueEntry *) pool_enter_owner(pool, hint_owner_queue(id));
}

/* These evict hints, any owner's, until one more hint or so many nodes can be had. */
extern void pool_reserve_hint(Pool *pool);
extern void pool_reserve_nodes(Pool *pool, int count);

extern HintEntry *pool_new_hint(Pool *pool, OwnerEntry *owner);
extern void pool_remove_hint(Pool *pool, HintEntry *hint);

/* Puts a new node at *link, or frees the one there, or all from there on. */
extern RangeNode *pool_insert_node(Pool *pool, Link *link);
extern void pool_remove_node(Pool *pool, Link *link);
extern void pool_remove_nodes(Pool *pool, Link *link);

#endif
