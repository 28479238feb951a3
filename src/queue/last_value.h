/*
 * last_value.h
 *	  Of the messages that have one value of a property, delivers only the latest.
 */
#ifndef JMSQ_LAST_VALUE_H
#define JMSQ_LAST_VALUE_H

#include "queue/change.h"

typedef struct LastValueLock
{
	uint64 stripes;
	bool is_overtaken; /* another sender may have a higher id than the message */
} LastValueLock;

/* Waits for those who have sent the message's value to any of the queues, and keeps others out. */
extern LastValueLock last_value_lock(Changes *changes, List *queues, const Message *message);
extern void last_value_unlock(LastValueLock lock);

/* Is the message a version in this queue? */
extern bool last_value_is_at_home(const Destination *queue, const Message *message);

/* Deletes the waiting versions before one that is about to be stored.  No page is claimed. */
extern void last_value_replace_earlier(Changes *changes, const Destination *queue,
									   const Message *message);

/* Has the queue had a later version?  The first is for a message that has the queue's key. */
extern bool last_value_is_superseded(TablePair *tables, const Message *message);
extern bool last_value_row_is_superseded(TablePair *tables, const Destination *queue,
										 const MessageRow *row);

/*
 * The same by the time of sending, since the id of what was once imported says nothing of its age.
 * Nor does the time of a replay, so one of those counts only if "by_replay".
 */
extern bool last_value_is_outdated(TablePair *tables, const Message *message, bool by_replay);

/* A version has left its queue, or lost its value.  No page is claimed. */
extern void last_value_retire(TablePair *tables, const Destination *queue, const Message *message);

/* For a message that changes queue. */
extern void last_value_leave_home(const Destination *queue, Message *message);
extern void last_value_enter(const Destination *queue, Message *message);

/*
 * Deletes the records of retired versions that are no longer needed.  It looks at up to "limit" of
 * them from *since on, and moves that on.  Gives whether there are more.
 */
extern bool last_value_sweep(TimestampTz *since, int64 limit);

#endif
