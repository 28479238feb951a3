/*
 * history.h
 *	  Reads a destination's history.
 */
#ifndef JMSQ_HISTORY_H
#define JMSQ_HISTORY_H

#include "message/filter.h"
#include "tables/destination.h"
#include "tables/event_set.h"

typedef struct HistoryQuery
{
	TimestampTz since;
	TimestampTz until; /* which is not included */
	EventKind kind;	   /* or EVENT_NONE for all */
	const Filter *filter;
	bool has_id;
	int64 id;
	bool is_strict; /* a match through a likely mistake is an error */
} HistoryQuery;

/* Checks the right to browse.  Gives NULL for a name that first use could create. */
extern Destination *history_open(const char *name);

/* Warns if it keeps none. */
extern bool history_is_kept(const Destination *destination);

/*
 * Adds the events that match: at least the latest "limit", ordered by time.  With a limit of 0 it
 * adds all, in the order in which their messages were sent.
 */
extern void history_choose(EventSet *set, const Destination *destination, HistoryQuery query,
						   int64 limit);

#endif
