/*
 * last_value.h
 *	  Of the waiting messages that have one value of a property, keeps only the last.
 */
#ifndef JMSQ_LAST_VALUE_H
#define JMSQ_LAST_VALUE_H

#include "queue/change.h"

/*
 * Deletes the messages that a new one replaces, and inserts it, unless a later one is there
 * already. The message has the queue's last-value property, and no page is claimed.
 */
extern void last_value_send(Changes *changes, const Destination *queue, Message *message);

/* Has a later message with its value been sent, and not yet gone? */
extern bool last_value_is_replaced(Twins *tables, const Destination *queue, const MessageRow *row);

/*
 * Deletes the waiting messages that it replaces, and says if there were any.  No page is claimed.
 */
extern bool last_value_drop_earlier(Changes *changes, const Destination *queue,
									const MessageRow *row);

#endif
