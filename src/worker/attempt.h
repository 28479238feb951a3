/*
 * attempt.h
 *	  Receives one message and gives it to a handler, in one transaction.
 */
#ifndef JMSQ_ATTEMPT_H
#define JMSQ_ATTEMPT_H

#include "queue/sink.h"
#include "shmem/runner_slot.h"

#define ENDED_DURING_CALL "57P01: the handler's process ended during a call"

/* The handler that a runner serves. */
typedef struct Assignment
{
	QueueKey queue;
	int64 revision;
	Oid owner;
	RunnerTicket ticket;
	int64 settings_version; /* from before the process connected */
} Assignment;

/* Makes a value of the type jmsq.message. */
typedef Datum (*MessageBuilder)(const Output *output, TupleDesc descriptor);

typedef enum AttemptResult
{
	ATTEMPT_MADE, /* whether or not the handler succeeded */
	ATTEMPT_NO_MESSAGE,
	ATTEMPT_STOPPED, /* the handler has changed, or cannot run */
	ATTEMPT_FAILED	 /* an error came before any message; it has been recorded */
} AttemptResult;

extern void attempt_initialize(const Assignment *assignment, MessageBuilder build);

/* Call it outside a transaction. */
extern AttemptResult attempt_make(void);

/* After ATTEMPT_NO_MESSAGE, joins the queue's waiters.  The attempt that gets a message leaves. */
extern void attempt_join_line(void);

#endif
