/*
 * explain.h
 *	  Says in words why a message has not been delivered.
 */
#ifndef JMSQ_EXPLAIN_H
#define JMSQ_EXPLAIN_H

#include "nodes/pg_list.h"

#include "ops/obstacle.h"

typedef struct Explanation
{
	Verdict verdict;
	const char *detail;
} Explanation;

/* The words can quote a group, a tenant or a failure.  It checks no right. */
extern char *explain_verdict(const Destination *queue, const MessageRow *row,
							 const Verdict *verdict);

/* An Explanation for each copy: none if it is gone, and several only for a topic. */
extern List *explain_message(const char *name, int64 id);

#endif
