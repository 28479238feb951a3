/*
 * failure.h
 *	  Puts the error of a schedule's send or a handler's call in words.
 */
#ifndef JMSQ_FAILURE_H
#define JMSQ_FAILURE_H

/* The SQLSTATE and the start of the message, as last_error shows them. */
extern char *failure_describe(const ErrorData *error);

/* The same for a role that may not read messages: only the SQLSTATE.  NULL stays NULL. */
extern char *failure_conceal(const char *description);

/* Has the server run out of something, or has its disk failed? */
extern bool failure_is_the_servers(const ErrorData *error);

#endif
