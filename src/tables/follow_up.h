/*
 * follow_up.h
 *	  The rows that hold what closed barriers will send.
 */
#ifndef JMSQ_FOLLOW_UP_H
#define JMSQ_FOLLOW_UP_H

#include "tables/message.h"
#include "tables/tally.h"

typedef struct FollowUp
{
	int64 closing; /* a digest of the arguments of jmsq.close_barrier */
	char *destination;
	char *on_failure; /* or NULL */

	/* Its rank, sender, properties and body, and the barrier in which it is pending. */
	Message message;

	/* Another transaction that is adding or deleting the row.  Then only message.barrier is set. */
	TransactionId changer;
	ItemPointerData tid;
} FollowUp;

/* NULL if the barrier is not closed.  With a snapshot there is no changer. */
extern FollowUp *follow_up_read(BarrierId barrier, Snapshot snapshot);

/* These need the barrier's exclusive lock. */
extern void follow_up_insert(BarrierId barrier, const FollowUp *follow_up);
extern void follow_up_delete(FollowUp *follow_up);

/* Is any barrier closed, or being closed? */
extern bool follow_up_exists(void);

#endif
