/*
 * lookup.h
 *	  Finds the rows of one message by its id.
 */
#ifndef JMSQ_LOOKUP_H
#define JMSQ_LOOKUP_H

#include "tables/destination.h"
#include "tables/message.h"

/* Gives false to end the lookup. */
typedef bool (*LookupVisitor)(void *argument, const Destination *queue, MessageRow *row);

/*
 * Visits the rows that the snapshot sees in a queue or, for a topic, in its subscriptions.
 * "with_dead" adds a topic's copies that have become dead letters.
 */
extern void lookup_message(TablePair *tables, const Destination *destination, int64 id,
						   bool with_dead, Snapshot snapshot, LookupVisitor visit, void *argument);

#endif
