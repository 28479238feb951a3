/*
 * cache.h
 *	  This connection's cache of destinations and of each topic's subscribers.
 */
#ifndef JMSQ_CACHE_H
#define JMSQ_CACHE_H

#include "tables/destination.h"

/* A copy that the caller owns, or NULL. */
extern Destination *cache_destination(QueueKey key);

/* The keys of the subscriptions that may match the topic, in order, each once.  Also a copy. */
extern QueueKey *cache_subscribers(const Destination *topic, int *count);

/* If so, no other transaction is making a subscription that matches the topic. */
extern bool cache_knows_subscribers(const Destination *topic);

#endif
