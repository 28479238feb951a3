/*
 * since.h
 *	  Draws the line between a topic's history and the live messages of a new subscription.
 */
#ifndef JMSQ_SINCE_H
#define JMSQ_SINCE_H

#include "tables/destination.h"

/* These bracket a change of a topic's history.  Its rows must be in before the second. */
extern void since_begin_change(const Destination *topic);
extern void since_end_change(const Destination *topic);

/* The subscriptions that get a publish.  If the topic keeps history, this begins a change. */
extern List *since_route(const Destination *topic);

/*
 * For a subscription that this transaction has just made: waits for the transactions that have
 * added to the history of its topics.  Keeps further ones out until this transaction ends.
 */
extern void since_exclude_publishers(const Destination *subscription, TimestampTz since);

#endif
