/*
 * blocker.h
 *	  Why some messages cannot be delivered, put as the events after which they might be.
 */
#ifndef JMSQ_BLOCKER_H
#define JMSQ_BLOCKER_H

#include "access/transam.h"

#include "base/position.h"
#include "shmem/liveness.h"

/* Any one of the events clears the blocker. */
typedef struct Blocker
{
	TimestampTz until;		/* this time comes */
	ConnectionToken holder; /* this connection ends; if < 0, one of "classes" after epoch -holder */
	uint64 classes;			/* those of the connections that "holder" stands for */
	TransactionId xid;		/* this (sub)transaction aborts */
	bool until_commit;		/* or it commits */
	bool yields_to_owner;	/* the one who looks is that connection or transaction */
} Blocker;

/* No blocker at all: look every time. */
#define BLOCKER_NONE ((Blocker){.until = TIME_PAST})

static inline Blocker
blocker_until(TimestampTz time)
{
	return (Blocker){.until = time};
}

static inline Blocker
blocker_holder(ConnectionToken holder)
{
	return (Blocker){.until = TIME_NEVER, .holder = holder, .classes = liveness_class(holder)};
}

static inline Blocker
blocker_transaction(TransactionId xid, bool until_commit)
{
	return (Blocker){.until = TIME_NEVER, .xid = xid, .until_commit = until_commit};
}

static inline bool
blocker_is_none(const Blocker *blocker)
{
	return blocker->until == TIME_PAST;
}

/* Does no event remain? */
static inline bool
blocker_is_permanent(const Blocker *blocker)
{
	return blocker->until == TIME_NEVER && blocker->holder == 0 &&
		   !TransactionIdIsValid(blocker->xid);
}

/* Brings a blocker up to date.  It may become none, or permanent.  Can fail. */
extern void blocker_refresh(Blocker *blocker, TimestampTz now, int64 epoch);

/* Is it none, or does it yield to this connection or transaction?  For others it then stands. */
extern bool blocker_lets_me_pass(const Blocker *blocker);

/* Do the two clear at about the same moment? */
extern bool blocker_is_similar(const Blocker *a, const Blocker *b, TimestampTz now);

/* One that clears no later than either.  "epoch" was read before both were found to stand. */
extern Blocker blocker_merge(const Blocker *a, const Blocker *b, int64 epoch);

#endif
