/*
 * subscription.h
 *	  Makes, joins, leaves and ends subscriptions.
 */
#ifndef JMSQ_SUBSCRIPTION_H
#define JMSQ_SUBSCRIPTION_H

#include "message/filter.h"
#include "tables/destination.h"
#include "tables/owner.h"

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

/* Gives false if it had that selector already. */
extern bool subscription_set_selector(const char *name, char *selector);

extern List *subscription_list_durable(void);

/* Gives each durable subscription the reach that a function gives for it. */
typedef const char *(*ReachChange)(const Destination *subscription, const void *argument);
extern void subscription_change_reaches(ReachChange change, const void *argument);

/* A NULL reach keeps it.  Gives false if it has had another owner since it was listed. */
extern bool subscription_change_owner(const Owned *subscription, Oid role, const char *reach);

/*
 * Raises JQ005 if a queue is for another connection alone.  On request, an idle unshared
 * subscription becomes this connection's.
 */
extern void subscription_check_consumer(const Destination *queue, bool attach_if_idle);

/* Does its topic or pattern match, and may it collect from the topic? */
extern bool subscription_covers(const Destination *subscription, const Destination *topic);

/* Does its selector match?  Notes a miss that comes of a likely mistake, for jmsq.health(). */
extern bool subscription_selects(const Destination *queue, const Filter *filter,
								 const Message *message);

/* The subscriptions that a message published now to this topic may go to, locked for use. */
extern List *subscription_route(const Destination *topic);

#endif
