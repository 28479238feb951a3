/*
 * moves.h
 *	  Which queues' messages the worker may move, so that one that fails holds up no other.
 */
#ifndef JMSQ_MOVES_H
#define JMSQ_MOVES_H

#include "base/position.h"
#include "worker/step.h"

/* Takes the maintenance lock, if this transaction may change rows at all. */
extern bool moves_are_possible(void);

/* Blames the queue for a failure from here on.  Gives false if it has failed lately. */
extern bool moves_begin(QueueId id);

typedef enum MovesResult
{
	MOVES_DONE,
	MOVES_QUEUE_FAILED, /* that queue is left out for a while */
	MOVES_FAILED
} MovesResult;

/* Like step_try(), for a step that calls moves_begin(). */
extern MovesResult moves_try(Step step, const char *activity);

#endif
