/*
 * position.h
 *	  How a queue, and a place in its delivery order, are named in every layer.
 */
#ifndef JMSQ_POSITION_H
#define JMSQ_POSITION_H

#include "datatype/timestamp.h"

#define MAX_PRIORITY 9

/* A time that never comes, and one that has always passed. */
#define TIME_NEVER DT_NOEND
#define TIME_PAST DT_NOBEGIN

/* The digest of a destination's name.  The low bits are zero, to leave room for a rank. */
typedef int64 QueueKey;

#define QUEUE_KEY_RANK_BITS INT64CONST(0xF)

/*
 * The digest of a queue's key and a tenant's name.  A message that was sent while its queue had no
 * tenant_property is untagged.  It belongs to the same tenant as one that lacks the property.
 */
typedef int64 TenantKey;

#define TENANT_UNTAGGED 0
#define TENANT_NONE 1
#define TENANT_LAST (INT64CONST(1) << 62)

/* A queue within the current database. */
typedef struct QueueId
{
	QueueKey key;
	int64 installation; /* differs after DROP and CREATE EXTENSION; wide to avoid padding */
} QueueId;

/* Messages go out in the order of these three fields. */
typedef struct Position
{
	int rank; /* MAX_PRIORITY less the priority */
	TimestampTz due;
	int64 id;
} Position;

static inline bool
queue_id_equal(QueueId a, QueueId b)
{
	return a.key == b.key && a.installation == b.installation;
}

static inline int
position_compare(const Position *a, const Position *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	if (a->due != b->due)
		return a->due < b->due ? -1 : 1;
	if (a->id != b->id)
		return a->id < b->id ? -1 : 1;
	return 0;
}

/* The later of two in the order of becoming due, as a position of rank 0. */
static inline Position
position_due_later(Position a, Position b)
{
	a.rank = b.rank = 0;
	return position_compare(&a, &b) > 0 ? a : b;
}

/* No message has the smallest or the largest id, so neighbours need no carry. */
static inline Position
position_before(Position position)
{
	position.id--;
	return position;
}

static inline Position
position_after(Position position)
{
	position.id++;
	return position;
}

static inline Position
position_rank_start(int rank)
{
	return (Position){rank, TIME_PAST, PG_INT64_MIN + 1};
}

static inline Position
position_rank_end(int rank)
{
	return (Position){rank, TIME_NEVER, PG_INT64_MAX - 1};
}

#endif
