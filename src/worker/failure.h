/*
 * failure.h
 *	  Catches the error of a schedule's send or a handler's call, and puts it in words.
 */
#ifndef JMSQ_FAILURE_H
#define JMSQ_FAILURE_H

/*
 * Calls the action in a subtransaction, and in the caller's memory context.  If it raises an
 * error, rolls the subtransaction back and gives the error.  Otherwise gives NULL.
 */
extern ErrorData *failure_catch(void (*action)(void *argument), void *argument);

/* The SQLSTATE and the start of the message, as last_error shows them. */
extern char *failure_describe(const ErrorData *error);

#endif
