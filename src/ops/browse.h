/*
 * browse.h
 *	  Lists a queue's messages without taking them.
 */
#ifndef JMSQ_BROWSE_H
#define JMSQ_BROWSE_H

#include "message/filter.h"
#include "queue/sink.h"

/* "states" has the bit 1 << state for each state to list. */
extern void browse_messages(const char *name, const Filter *filter, int64 limit, int states,
							Sink *sink);

#endif
