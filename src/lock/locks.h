/*
 * locks.h
 *	  jmsq's heavyweight locks.
 */
#ifndef JMSQ_LOCKS_H
#define JMSQ_LOCKS_H

#include "base/position.h"

/*
 * Brief locks cover a read and the write that follows from it.  Nobody waits for a transaction
 * while holding one.  They are taken in this order.
 */
typedef enum BriefLock
{
	LOCK_BARRIER = 0x4A0B,	   /* the rows of the barrier with one name */
	LOCK_NESTING = 0x4A0C,	   /* which barriers wait for which */
	LOCK_CATALOG_KEY = 0x4A01, /* the catalog rows with one key */
	LOCK_LAST_VALUE = 0x4A04,  /* the messages that have one of some last-value keys */
	LOCK_FLOW = 0x4A05,		   /* a queue's turns and limits */
	LOCK_GROUP = 0x4A02,	   /* the choice of a group's next message */
	LOCK_MESSAGE_ID = 0x4A06,  /* the rows that have one message id */
	LOCK_PAGE = 0x4A03		   /* the choice of which rows on one page to lock */
} BriefLock;

extern void lock_briefly(BriefLock kind, int64 key);
extern void lock_release(BriefLock kind, int64 key);
extern void lock_briefly_shared(BriefLock kind, int64 key);
extern void lock_release_shared(BriefLock kind, int64 key);

/*
 * Keeps a destination from being dropped; or, given a route, all the subscriptions that have it.
 * Never waits for its like.  Read the destination afterwards, with resolve_key_for_use().
 */
extern void lock_destination_use(QueueKey key);

/*
 * Those locks last until the transaction ends, or else, if it has many, until the end of the call
 * that took them.  By then the call's rows must be in: a removal waits for those too.  Calls nest.
 */
typedef int CallLocks;
extern CallLocks lock_begin_call(void);
extern void lock_end_call(CallLocks call);

/* Between calls, the rows that are in can stand in for all those locks. */
extern void lock_release_destination_uses(void);

/* Waits for most users, and unlike the next function holds up no new one meanwhile. */
extern void lock_wait_for_slow_senders(QueueKey key);

/* Waits for the users, and keeps them out until the transaction ends or it is released. */
extern void lock_destination_removal(QueueKey key);
extern bool lock_try_destination_removal(QueueKey key);
extern void lock_release_destination_removal(QueueKey key);

/*
 * Counts a finished removal.  If it is one too many to keep its locks, gives true, and takes the
 * one lock that the next function waits for.  That returns at once for any other transaction,
 * and gives whether the transaction has ended.
 */
extern bool lock_count_removal(void);
extern bool lock_wait_for_wide_removal(TransactionId xid);

/* See destination/yield.c.  Unless it is to wait, lock_turn() can give false. */
extern void lock_begin_yielding(void);
extern void lock_end_yielding(void);
extern bool lock_is_yielding(TransactionId xid);
extern bool lock_turn(bool wait);
extern void lock_release_turn(void);

/* A call that adds to a topic's history holds this meanwhile.  The third waits for such calls. */
extern void lock_history(QueueKey topic);
extern void lock_release_history(QueueKey topic);
extern void lock_wait_for_history(QueueKey topic);

/* See destination/since.c.  Closing waits for those inside, and lasts for the transaction. */
extern QueueKey lock_set_up_gate(QueueKey subscription);
extern void lock_close_gate(QueueKey gate);

/*
 * Goes in by the gates that these subscriptions have, until the transaction ends.  If one is
 * closed, releases the topic's history, waits, and gives false.
 */
extern bool lock_pass_gates(QueueKey topic, const QueueKey *subscriptions, int count);

/* The worker holds the maintenance lock while it moves messages. */
extern bool lock_try_maintenance(void);
extern void lock_maintenance(void);
extern void lock_release_maintenance(void);

/* Maintenance that moves a queue's rows and a bulk call on it exclude each other. */
extern bool lock_try_queue_rows(QueueKey key);
extern void lock_release_queue_rows(QueueKey key);
extern void lock_bulk_call(QueueKey key);
extern void lock_release_bulk_call(QueueKey key);

/* A session that has loaded schedules or handlers with SQL keeps this lock until it ends. */
extern void lock_restore(void);
extern bool lock_is_restoring(void);

/* A revoke would miss an uncommitted subscription's copy of a grant.  Held until the end. */
extern void lock_rights_for_copying(void);
extern void lock_rights_for_revoking(void);

extern void lock_wait_for_transaction(TransactionId xid);

/* While this is on, a sender's wait for anything but a brief lock is an error, 55P03. */
extern void lock_refuse_waits(bool refuse);

#endif
