/*
 * transaction.h
 *	  What jmsq does when a transaction or subtransaction ends.
 */
#ifndef JMSQ_TRANSACTION_H
#define JMSQ_TRANSACTION_H

#include "nodes/parsenodes.h"

#include "base/position.h"

extern void transaction_initialize(void);

/*
 * A holder epoch lasts until an abort, PREPARE or DISCARD ALL may have made this connection give
 * messages up.  This gives a random number that stands for the current one.
 */
extern int64 transaction_holder_epoch(void);
extern void transaction_end_holder_epoch(void);

/* For a transacted receive.  Without BEGIN it raises JQ005: now, or else at the commit. */
extern void transaction_require_block(void);
extern void transaction_note_command(const TransactionStmt *command);

/* No other process can see, and so announce, that a delay of an uncommitted message has ended. */
extern void transaction_note_delay(TimestampTz due);

/* When a waiter that has just looked should look again for those.  TIME_NEVER if it need not. */
extern TimestampTz transaction_next_delay_end(TimestampTz now);

/* Bracket a dups-ok receive.  If all WAL comes from those, the commit does not wait for it. */
extern bool transaction_begin_expendable(void);
extern void transaction_end_expendable(bool only_expendable_before);

/*
 * Makes the commit wait for the disk and for synchronous standbys even if nothing is changed.  An
 * answer such as "it was there already" needs this: the commit that it rests on can be visible
 * before it is safe.
 */
extern void transaction_confirm_durably(void);

#endif
