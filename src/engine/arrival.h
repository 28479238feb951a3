/*
 * arrival.h
 *	  The one way by which a message gets into a queue.
 */
#ifndef JMSQ_ARRIVAL_H
#define JMSQ_ARRIVAL_H

#include "queue/change.h"

#define TTL_DEFAULT (-1)

/* The most messages that one call of arrival_add() takes. */
#define MAX_ARRIVING 128

typedef enum Origin
{
	/* New messages, which get their expiry here, and perhaps another id. */
	ORIGIN_SEND,
	ORIGIN_FOLLOW_UP, /* of a barrier */
	ORIGIN_REPLAY,

	/* Messages that keep their expiry. */
	ORIGIN_BACKLOG, /* for a subscription from the past */
	ORIGIN_IMPORT,

	/* Messages whose old row this transaction has just deleted. */
	ORIGIN_MOVE,
	ORIGIN_DEATH,  /* a dead or expired letter, for which there is always room */
	ORIGIN_REWRITE /* it stays in its queue */
} Origin;

typedef struct Arrival
{
	Origin origin;
	const Destination *target;
	List *queues; /* the target, or its subscriptions */
	int64 ttl_ms; /* that the sender gave, or TTL_DEFAULT */
} Arrival;

/* The target is locked for use. */
extern Arrival arrival_begin(Origin origin, const Destination *target);

/*
 * Stores messages that differ only in id and body.  No page is claimed.  Gives how many were
 * taken: a topic takes all, and a queue those that its selector matches and that are not
 * superseded.
 */
extern int arrival_add(Changes *changes, const Arrival *arrival, Message *messages, int count);

/* Call this after change_end(). */
extern void arrival_end(const Arrival *arrival);

/* The same for one message that has had a row until now, which needs no begin and no end. */
extern bool arrival_add_stored(Changes *changes, Origin origin, const Destination *queue,
							   Message *message);

/* When a message expires in "queue": the target, or a subscription to it. */
extern TimestampTz arrival_expiry(const Arrival *arrival, const Destination *queue,
								  const Message *message);

/* Gives the messages consecutive ids. */
extern void arrival_draw_ids(Message *messages, int count);

#endif
