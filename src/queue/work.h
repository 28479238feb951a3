/*
 * work.h
 *	  What one call needs in order to change messages, and the bookkeeping that each change owes.
 */
#ifndef JMSQ_WORK_H
#define JMSQ_WORK_H

#include "utils/hsearch.h"

#include "queue/enqueue.h"
#include "session/effects.h"
#include "store/claim.h"

typedef struct Work
{
	Twins tables;
	Claim claim;
	TimestampTz now;
	Enqueuer enqueuer;
	HTAB *groups; /* those that have to be advanced */
} Work;

extern void work_begin(Work *work);

/* Completes all changes so far.  No page stays claimed. */
extern void work_flush(Work *work);
extern void work_end(Work *work);

/* These need the row to be claimed and not busy.  The queue must last until the next flush. */
extern Effects *work_delete(Work *work, const Destination *queue, MessageRow *message);

/* The new state takes effect at commit. */
extern Effects *work_set_hold(Work *work, const Destination *queue, MessageRow *message,
							  const Delivery *delivery);

#endif
