/*
 * since.h
 *	  Draws the line between a topic's history and the live messages of a new subscription.
 */
#ifndef JMSQ_SINCE_H
#define JMSQ_SINCE_H

#include "tables/destination.h"

/* For one who changes a topic's history.  It holds until the transaction ends. */
extern void since_exclude_subscribers(const Destination *topic);

/* The subscriptions that get a publish.  If the topic keeps history, it is locked as such. */
extern List *since_route(const Destination *topic);

/*
 * Waits for the transactions that have added to the history of a topic, or of any that a pattern
 * may match.  Keeps further ones out until this transaction ends.
 */
extern void since_exclude_publishers(const char *pattern);

#endif
