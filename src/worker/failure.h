/*
 * failure.h
 *	  Puts the error of a schedule's send or a handler's call in words, and says who is to blame.
 */
#ifndef JMSQ_FAILURE_H
#define JMSQ_FAILURE_H

/* The SQLSTATE and the start of the message, as last_error shows them. */
extern char *failure_describe(const ErrorData *error);

/* The same for a role that may not read messages: only the SQLSTATE.  NULL stays NULL. */
extern char *failure_conceal(const char *description);

/* How much this process has written to tables and temporary files so far. */
extern int64 failure_bytes_written(void);

/* Has the server run out of something, or has its disk failed?  Call it after the rollback. */
extern bool failure_is_the_servers(const ErrorData *error, int64 written_before);

#endif
