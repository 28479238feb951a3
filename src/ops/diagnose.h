/*
 * diagnose.h
 *	  Says in words what holds back a whole queue.
 */
#ifndef JMSQ_DIAGNOSE_H
#define JMSQ_DIAGNOSE_H

#include "nodes/pg_list.h"

#include "datatype/timestamp.h"

typedef struct Diagnosis
{
	const char *obstacle;
	int64 messages;
	TimestampTz until; /* or TIME_NEVER */
	const char *detail;
	const char *remedy;
} Diagnosis;

/* A Diagnosis for each obstacle, from the one with the most messages down. */
extern List *diagnose_queue(const char *name);

#endif
