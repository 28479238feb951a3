/*
 * waiter.h
 *	  The connections that sleep until a queue has a message.
 */
#ifndef JMSQ_WAITER_H
#define JMSQ_WAITER_H

#include "base/position.h"
#include "shmem/segment.h"

extern void waiter_attach(SegmentLayout *layout);

/*
 * Joins the line to receive from a queue.  Waiters of one class must be able to take the same
 * messages.  Look for a message after this, and after each waiter_rearm(), before sleeping.
 */
extern void waiter_join_line(QueueId id, int64 class);

#define NO_WAKE_KEY 0

/* The same for one who takes nothing, and so is woken by every message. */
extern void waiter_watch(const QueueId *ids, int count, int64 wake_key);

/* What pg_stat_activity shows while a waiter sleeps. */
extern uint32 waiter_event(void);

extern void waiter_rearm(void);
extern bool waiter_is_woken(void);
extern bool waiter_is_interrupted(void);

/* With "pass_on", its last wake-up goes to the next in line.  Harmless if not waiting. */
extern void waiter_leave(bool pass_on);

/* So many messages may have become receivable. */
extern void waiter_wake(QueueId id, int64 messages);
extern void waiter_wake_database(void);

/* Wakes this database's watchers that have the key, for good.  Gives whether there were any. */
extern bool waiter_interrupt(int64 wake_key);

extern int waiter_count(QueueId id);

#endif
