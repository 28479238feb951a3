/*
 * subtransaction.h
 *	  Runs an action whose error must not end the transaction.
 */
#ifndef JMSQ_SUBTRANSACTION_H
#define JMSQ_SUBTRANSACTION_H

/*
 * Calls the action in a subtransaction, and in the caller's memory context.  If it raises an
 * error, rolls the subtransaction back and gives the error.  Otherwise gives NULL.
 */
extern ErrorData *subtransaction_try(void (*action)(void *argument), void *argument);

#endif
