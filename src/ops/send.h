/*
 * send.h
 *	  Sends messages to a queue, or publishes them to a topic's subscriptions.
 */
#ifndef JMSQ_SEND_H
#define JMSQ_SEND_H

#include "engine/arrival.h"
#include "message/body.h"

typedef struct SendRequest
{
	const char *destination;
	bool needs_topic;
	bool may_be_gone; /* a generated name that has ended is no error */

	/* The sender's headers, properties and persistence, and the rank. */
	Message headers;
	int64 ttl_ms;
	int64 delay_ms;
	TimestampTz deliver_at; /* or TIME_PAST */
	const char *dedupe_key; /* only with one body */

	BodyConverter converter;
	const Datum *bodies;
	const bool *body_is_null;
	int count;

	/* For messages whose sender has already told their ids, which are consecutive, and time. */
	struct
	{
		int64 first_id; /* or 0 */
		TimestampTz sent_at;
	} reserved;

	/* Set by the send.  For a topic, a subscription's own default can make a copy expire sooner. */
	struct
	{
		TimestampTz sent_at;
		TimestampTz deliver_at;
		TimestampTz expires_at;
	} times;
} SendRequest;

/* Fills in an id for each body.  Gives false if the destination was allowed to be gone, and is. */
extern bool send_messages(SendRequest *request, int64 *ids);

/*
 * Checks the destination as a send would, but makes none.  Gives whether a message for it can wait
 * in its client, with a reserved id, and in "ttl_ms" what it gets if it has no TTL, or 0.
 */
extern bool send_may_wait(const SendRequest *request, int64 *ttl_ms);

/* Gives a message the current role, application and transaction as its sender. */
extern void send_sign(Message *message);

#endif
