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

/* The same for a role that may not read messages: only the SQLSTATE.  NULL stays NULL. */
extern char *failure_conceal(const char *description);

/* Has the server run out of something, or has its disk failed? */
extern bool failure_is_the_servers(const ErrorData *error);

#endif
