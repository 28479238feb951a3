/*
 * relocate.h
 *	  Moves a message, by deleting its row and inserting another.
 */
#ifndef JMSQ_RELOCATE_H
#define JMSQ_RELOCATE_H

#include "queue/change.h"

typedef enum DeathReason
{
	DEATH_MAX_DELIVERIES,
	DEATH_REJECTED,
	DEATH_EXPIRED
} DeathReason;

/* All of these need the row to be claimed and not busy, and leave no page claimed. */

/* To the dead-letter or expiry queue, or nowhere.  With no detail, an earlier one stays. */
extern void relocate_bury(Changes *changes, const Destination *queue, MessageRow *row,
						  DeathReason reason, const char *detail);

/* To a new place in the same queue.  The detail can be NULL. */
extern void relocate_requeue(Changes *changes, const Destination *queue, MessageRow *row,
							 Reason reason, int32 count, TimestampTz due, const char *detail);

/* To the back of a queue that is locked for use.  A "fresh" message forgets its history. */
extern void relocate_transfer(Changes *changes, const Destination *queue, MessageRow *row,
							  const Destination *target, bool fresh);

#endif
