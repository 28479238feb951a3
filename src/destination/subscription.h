/*
 * subscription.h
 *	  Makes, joins, leaves and ends subscriptions.
 */
#ifndef JMSQ_SUBSCRIPTION_H
#define JMSQ_SUBSCRIPTION_H

#include "tables/destination.h"

typedef struct SubscribeRequest
{
	char *topic; /* or a pattern */
	char *name;	 /* NULL to have one generated */
	bool durable;
	bool shared;
	char *selector;
	bool no_local;
	bool replace;
} SubscribeRequest;

/* Gives the name to receive from. */
extern char *subscription_subscribe(const SubscribeRequest *request, bool *is_new);
extern void subscription_detach(const char *name);
extern void subscription_unsubscribe(const char *name);

/*
 * Raises JQ005 if a queue is for another connection alone.  On request, an idle unshared
 * subscription becomes this connection's.
 */
extern void subscription_check_consumer(const Destination *queue, bool attach_if_idle);

/* Does its topic or pattern match, and may its creator receive from the topic? */
extern bool subscription_covers(const Destination *subscription, const Destination *topic);

/* The subscriptions that a message published now to this topic may go to, locked for use. */
extern List *subscription_route(const Destination *topic);

#endif
