/*
 * explain.h
 *	  Says in words why a message has not been delivered.
 */
#ifndef JMSQ_EXPLAIN_H
#define JMSQ_EXPLAIN_H

#include "nodes/pg_list.h"

#include "queue/state.h"

typedef struct Explanation
{
	MessageState state;
	const char *obstacle; /* NULL if a receive could take it now */
	TimestampTz until;	  /* or TIME_NEVER */
	const char *detail;
	int64 waits_for; /* the message that holds up its group, or 0 */
} Explanation;

/* NULL if it has expired.  It checks no right. */
extern Explanation *explain_row(TablePair *tables, const Destination *queue, MessageRow *row,
								TimestampTz now);

/* An Explanation for each copy: none if it is gone, and several only for a topic. */
extern List *explain_message(const char *name, int64 id);

#endif
