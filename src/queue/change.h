/*
 * change.h
 *	  What one call needs in order to change messages, and the bookkeeping that each change owes.
 */
#ifndef JMSQ_CHANGE_H
#define JMSQ_CHANGE_H

#include "utils/hsearch.h"

#include "queue/enqueue.h"
#include "session/effects.h"
#include "store/claim.h"

typedef struct Changes
{
	Twins tables;
	Claim claim;
	TimestampTz now;
	Enqueuer enqueuer;
	HTAB *groups; /* those that have to be advanced */
} Changes;

extern void change_begin(Changes *changes);

/* Completes all changes so far.  No page stays claimed. */
extern void change_flush(Changes *changes);
extern void change_end(Changes *changes);

/* These need the row to be claimed and not busy.  The queue must last until the next flush. */
extern Effects *change_delete(Changes *changes, const Destination *queue, MessageRow *message);

/* The new state takes effect at commit. */
extern Effects *change_set_hold(Changes *changes, const Destination *queue, MessageRow *message,
								const Delivery *delivery);

#endif
