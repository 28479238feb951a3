/*
 * prepared.h
 *	  What prepared transactions will add to the queues' totals if they commit.
 */
#ifndef JMSQ_PREPARED_H
#define JMSQ_PREPARED_H

#include "shmem/segment.h"
#include "shmem/stats.h"

/* Nothing announces the end of a prepared transaction. */
#define TRANSACTION_POLL_MS 100

extern void prepared_attach(SegmentLayout *layout);

/* Keeps a change of the transaction that has just been prepared.  Cannot fail. */
extern void prepared_defer(QueueId id, const QueueChange *change);

/* Applies or drops the changes of those that have ended.  Call it before reading totals. */
extern void prepared_settle(void);

#endif
