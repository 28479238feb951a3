/*
 * locks.h
 *	  jmsq's heavyweight locks.
 */
#ifndef JMSQ_LOCKS_H
#define JMSQ_LOCKS_H

#include "base/position.h"

/*
 * Brief locks cover a read and the write that follows from it.  Nobody waits for a transaction
 * while holding one.  They are taken in this order.  Libraries of different releases meet on these
 * numbers, so none may change.
 */
typedef enum BriefLock
{
	LOCK_CATALOG_KEY = 0x4A01, /* the catalog rows with one key */
	LOCK_LAST_VALUE = 0x4A04,  /* the messages of a queue that have one last-value key */
	LOCK_TURN = 0x4A05,		   /* a queue's turns and limits */
	LOCK_GROUP = 0x4A02,	   /* the choice of a group's next message */
	LOCK_MESSAGE_ID = 0x4A06,  /* the rows that have one message id */
	LOCK_PAGE = 0x4A03		   /* the choice of which rows on one page to lock */
} BriefLock;

extern void lock_briefly(BriefLock kind, int64 key);
extern void lock_release(BriefLock kind, int64 key);

/*
 * Until the transaction ends, keeps a destination from being dropped; or, given a route, all the
 * subscriptions that have it.  Never waits for its like.
 */
extern void lock_destination_use(QueueKey key);

/* Waits for most of those, and unlike the next function holds up no new one meanwhile. */
extern void lock_wait_for_slow_senders(QueueKey key);

/* Waits for those, and keeps them out until the transaction ends or it is released. */
extern void lock_destination_removal(QueueKey key);
extern void lock_release_destination_removal(QueueKey key);

/* The worker holds the maintenance lock while it moves messages. */
extern bool lock_try_maintenance(void);
extern void lock_maintenance(void);
extern void lock_release_maintenance(void);

/* A visit of the worker that moves a queue's rows and a bulk call on it exclude each other. */
extern bool lock_try_visit(QueueKey key);
extern void lock_release_visit(QueueKey key);
extern void lock_bulk_call(QueueKey key);
extern void lock_release_bulk_call(QueueKey key);

extern void lock_wait_for_transaction(TransactionId xid);

#endif
