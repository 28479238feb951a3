/*
 * change.h
 *	  The one place where a stored message is changed, and all that a change owes is done.
 */
#ifndef JMSQ_CHANGE_H
#define JMSQ_CHANGE_H

#include "utils/hsearch.h"

#include "lock/locks.h"
#include "queue/enqueue.h"
#include "session/effects.h"
#include "shmem/hint.h"
#include "shmem/orphans.h"
#include "tables/attempts.h"
#include "tables/claim.h"

typedef enum Reason
{
	/* Why a hold is set. */
	REASON_DELIVERED,
	REASON_EXTENDED,

	/* This ends a hold, or deletes the row if another takes its place. */
	REASON_RELEASED,

	/* Why a row is deleted. */
	REASON_ACKNOWLEDGED,
	REASON_DEAD_LETTERED,
	REASON_EXPIRED,
	REASON_CANCELLED,
	REASON_REPLACED,
	REASON_PURGED,
	REASON_MOVED,
	REASON_REWRITTEN, /* another row in the same queue takes its place */
	REASON_DROPPED	  /* with its destination */
} Reason;

/* The changes that one call makes. */
typedef struct Changes
{
	TablePair tables;
	Claim claim;
	TimestampTz now;
	Enqueuer enqueuer;
	HTAB *groups;		/* those that have to be advanced */
	Attempts uncounted; /* off their counts until the end */
	CallLocks locks;

	/* What shared memory has yet to be told. */
	HintPlace flight;
	int64 flights_started;
	bool flight_may_end;
	IdSpan orphans; /* empty if first > last */
} Changes;

extern void change_begin(Changes *changes);

/* Completes all changes so far.  No page stays claimed. */
extern void change_flush(Changes *changes);
extern void change_end(Changes *changes);

/* Before an error or a wait that is not the server's fault: the attempts so far then count. */
extern void change_write_all(Changes *changes);

/*
 * These need the row to be claimed and not busy.  The queue must last until the next flush.  The
 * detail, which says more about the reason, can be NULL.
 */
extern void change_delete(Changes *changes, const Destination *queue, MessageRow *message,
						  Reason reason, const char *detail);

/* A message that was moved here turns out to be superseded, and gets no row. */
extern void change_discard(Changes *changes, const Destination *queue, Message *message);

/*
 * Writes the count and the token for good.  Then sets the hold, or with none deletes the row as
 * acknowledged; a rollback undoes either.
 */
extern void change_deliver(Changes *changes, const Destination *queue, MessageRow *message,
						   const Delivery *delivery);

/* The new state takes effect at commit. */
extern void change_set_hold(Changes *changes, const Destination *queue, MessageRow *message,
							const Delivery *delivery, Reason reason);

/* Takes back the change_set_hold() that came just before, which a count may have seen. */
extern void change_undo_hold(Changes *changes, const Destination *queue, const MessageRow *message);

#endif
