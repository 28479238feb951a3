/*
 * last_value.h
 *	  Of the waiting messages that have one value of a property, keeps only the last.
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

/*
 * Deletes the messages that a new one replaces, and inserts it, unless a later one is there
 * already.  The message has the queue's last-value property, and its lock.  No page is claimed.
 */
extern void last_value_send(Changes *changes, const Destination *queue, Message *message);

/* Has a later message with its value been sent, and not yet gone? */
extern bool last_value_is_replaced(TablePair *tables, const Destination *queue,
								   const MessageRow *row);

/*
 * Deletes the waiting messages that it replaces, and says if there were any.  No page is claimed.
 */
extern bool last_value_drop_earlier(Changes *changes, const Destination *queue,
									const MessageRow *row);

#endif
