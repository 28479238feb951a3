/*
 * settle.h
 *	  Ends or extends holds: by receipt, or all of this connection's at once.
 */
#ifndef JMSQ_SETTLE_H
#define JMSQ_SETTLE_H

#include "base/receipt.h"
#include "queue/change.h"

#define DELAY_DEFAULT (-1)

/* The same, but slow for a message that would otherwise come straight back for ever. */
#define DELAY_PACED (-2)

/* What jmsq.settle can do with a delivery. */
typedef enum SettleAction
{
	SETTLE_ACK,
	SETTLE_RELEASE,
	SETTLE_RETRY,  /* a release whose delay counts only if the queue has none of its own */
	SETTLE_RETURN, /* a release of a message that was never started: uncounted, and at once */
	SETTLE_REJECT,
	SETTLE_EXTEND
} SettleAction;

typedef struct Settlement
{
	Receipt receipt;
	SettleAction action;
	int64 delay_ms; /* or DELAY_DEFAULT; for an extension, the lease */
	const char *reason;
} Settlement;

/* Sets each flag to whether that receipt was good. */
extern void settle_each(const Settlement *settlements, int count, bool *were_good);

/* A stale receipt is JQ004, except with missing_ok. */
extern int64 settle_ack(const Receipt *receipts, int count, bool missing_ok);
extern TimestampTz settle_extend(const Receipt *receipt, int64 lease_ms);
extern void settle_release(const Receipt *receipt, int64 delay_ms, const char *reason,
						   bool count_attempt);
extern void settle_reject(const Receipt *receipt, const char *reason);

/* Gives a message back with its attempt refunded.  It waits in its row, which takes no space. */
extern void settle_excuse(const Receipt *receipt, int64 delay_ms);

extern int64 settle_acknowledge(void);
extern int64 settle_recover(void);

/* Takes the holds that others have ended off this connection's list. */
extern void settle_forget_ended_holds(void);

/* Ends the hold on a claimed row at commit.  "delivery" has the count and retry time to keep. */
extern void settle_give_back(Changes *changes, const Destination *queue, MessageRow *message,
							 Delivery delivery);

#endif
