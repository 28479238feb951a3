/*
 * obstacle.h
 *	  Why some messages cannot be delivered, put as the events after which they might be.
 */
#ifndef JMSQ_OBSTACLE_H
#define JMSQ_OBSTACLE_H

#include "access/transam.h"

#include "base/position.h"
#include "shmem/liveness.h"

/* Any one of the events clears the obstacle. */
typedef struct Obstacle
{
	TimestampTz until;		/* this time comes */
	ConnectionToken holder; /* this connection ends; if negative, any does after epoch -holder */
	TransactionId xid;		/* this (sub)transaction aborts */
	bool until_commit;		/* or it commits */
	bool yields_to_owner;	/* the one who looks is that connection or transaction */
} Obstacle;

/* No obstacle at all: look every time. */
#define OBSTACLE_NONE ((Obstacle){.until = TIME_PAST})

static inline Obstacle
obstacle_until(TimestampTz time)
{
	return (Obstacle){.until = time};
}

static inline Obstacle
obstacle_holder(ConnectionToken holder)
{
	return (Obstacle){.until = TIME_NEVER, .holder = holder};
}

static inline Obstacle
obstacle_transaction(TransactionId xid, bool until_commit)
{
	return (Obstacle){.until = TIME_NEVER, .xid = xid, .until_commit = until_commit};
}

static inline bool
obstacle_is_none(const Obstacle *obstacle)
{
	return obstacle->until == TIME_PAST;
}

/* Does no event remain? */
static inline bool
obstacle_is_permanent(const Obstacle *obstacle)
{
	return obstacle->until == TIME_NEVER && obstacle->holder == 0 &&
		   !TransactionIdIsValid(obstacle->xid);
}

/* Brings an obstacle up to date.  It may become none, or permanent.  Can fail. */
extern void obstacle_refresh(Obstacle *obstacle, TimestampTz now, int64 epoch);

/* Is it none, or does it yield to this connection or transaction?  For others it then stands. */
extern bool obstacle_lets_me_pass(const Obstacle *obstacle);

/* Do the two clear at about the same moment? */
extern bool obstacle_is_similar(const Obstacle *a, const Obstacle *b, TimestampTz now);

/* One that clears no later than either.  "epoch" was read before both were found to stand. */
extern Obstacle obstacle_merge(const Obstacle *a, const Obstacle *b, int64 epoch);

#endif
