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

/* A stale receipt is JQ004, except with missing_ok. */
extern int64 settle_ack(const Receipt *receipts, int count, bool missing_ok);
extern TimestampTz settle_extend(const Receipt *receipt, int64 lease_ms);
extern void settle_release(const Receipt *receipt, int64 delay_ms, const char *reason,
						   bool count_attempt);
extern void settle_reject(const Receipt *receipt, const char *reason);

extern int64 settle_acknowledge(void);
extern int64 settle_recover(void);

/* Takes the holds that others have ended off this connection's list. */
extern void settle_forget_ended_holds(void);

/* Ends the hold on a claimed row at commit.  "delivery" has the count and retry time to keep. */
extern void settle_give_back(Changes *changes, const Destination *queue, MessageRow *message,
							 Delivery delivery);

#endif
