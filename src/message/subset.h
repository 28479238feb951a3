/*
 * subset.h
 *	  Which index can find all the messages that a selector matches.
 */
#ifndef JMSQ_SUBSET_H
#define JMSQ_SUBSET_H

#include "message/filter.h"

static inline MessageSubset
subset_for_filter(const Filter *filter, QueueKey queue)
{
	MessageSubset subset = {.correlation = filter_correlation(filter, queue)};
	int64 id;

	/* No message has a negative id. */
	if (filter != NULL && filter_message_id(filter, &id))
		subset.id = id != 0 ? id : -1;
	return subset;
}

#endif
