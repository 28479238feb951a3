/*
 * browse.h
 *	  Lists a queue's messages without taking them.
 */
#ifndef JMSQ_BROWSE_H
#define JMSQ_BROWSE_H

#include "message/filter.h"
#include "queue/sink.h"

typedef struct BrowseRequest
{
	int rights; /* the caller needs one of them */
	const Filter *filter;
	int states; /* the bit 1 << state for each state to list */
	int64 skip;
	int64 limit;
	bool leaves_bodies;	 /* the sink fetches a shared body itself, if it wants it */
	bool wants_only_ids; /* the sink reads nothing but the position */
	Sink *sink;
} BrowseRequest;

extern void browse_messages(const char *name, const BrowseRequest *request);

#endif
