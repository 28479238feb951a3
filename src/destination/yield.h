/*
 * yield.h
 *	  Lets two transactions that have each published replace a subscription.
 */
#ifndef JMSQ_YIELD_H
#define JMSQ_YIELD_H

/* The state of one call that makes way for a subscription.  It starts as zeroes. */
typedef struct Yield
{
	bool has_begun;
	bool has_copies; /* or else there is nothing to overtake, and it needs no turn */
	bool has_turn;
	bool has_overtaken;
} Yield;

/* Call the first before each wait for a transaction, and one of the others as the call ends. */
extern void yield_begin(Yield *yield);
extern void yield_end(Yield *yield);
extern void yield_fail(const Yield *yield);

/* Keep the turn for no longer than a look, unless the subscription is removed. */
extern bool yield_try_turn(Yield *yield);
extern void yield_give_up_turn(Yield *yield);

/* Gives true if that transaction's uncommitted copies need not be waited for. */
extern bool yield_overtake(Yield *yield, TransactionId xid);

#endif
