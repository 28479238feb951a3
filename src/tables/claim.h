/*
 * claim.h
 *	  Decides on a message row and locks or deletes it, as one step.
 */
#ifndef JMSQ_CLAIM_H
#define JMSQ_CLAIM_H

#include "tables/message.h"

typedef struct Claim
{
	int64 page; /* the one that is locked, or 0 */
	DeliveryWriter writer;
} Claim;

extern void claim_start(Claim *claim);

/* Locks the row's page and refreshes the row.  It then cannot change until claim_leave(). */
extern void claim_enter(Claim *claim, MessageRow *message);

/* These need a row that is there, and that no other transaction has locked. */
extern void claim_lock(Claim *claim, MessageRow *message);
extern void claim_delete(Claim *claim, MessageRow *message);

/* Changes the delivery state for good.  Lock or delete the row next. */
extern void claim_write(Claim *claim, MessageRow *message, const Delivery *delivery);

/* Call this before anything slow, and at the end. */
extern void claim_leave(Claim *claim);

#endif
