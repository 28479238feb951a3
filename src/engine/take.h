/*
 * take.h
 *	  Takes the messages that a queue has ready now.
 */
#ifndef JMSQ_TAKE_H
#define JMSQ_TAKE_H

#include "base/settings.h"
#include "message/filter.h"
#include "queue/sink.h"
#include "tables/attempts.h"

typedef struct TakeRequest
{
	const Filter *filter;
	AckMode mode;
	int64 lease_ms; /* or 0 */
	int max_messages;
	bool needs_text;  /* a message with no text body is an error */
	bool will_listen; /* if it finds nothing, the caller does not wait here */
	Sink *sink;
	Attempts *attempts; /* gets each delivery, unless NULL */

	bool took_overdue; /* set if a message was a retry or had been delayed */
} TakeRequest;

/* Gives how many it took.  With no snapshot, every committed message counts. */
extern int take_messages(const Destination *queue, TakeRequest *request, Snapshot snapshot);

/* Would a receive with no selector get a message? */
extern bool take_is_possible(const Destination *queue);

/* Has this connection ever taken a message of a group? */
extern bool take_has_met_groups(void);

/* Builds the hints that new settings need, while the queue may still be short. */
extern void take_prepare(const Destination *queue);

#endif
