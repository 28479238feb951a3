/*
 * handler_failure.h
 *	  How each handler last failed.
 */
#ifndef JMSQ_HANDLER_FAILURE_H
#define JMSQ_HANDLER_FAILURE_H

#include "datatype/timestamp.h"

#include "base/position.h"

typedef enum Blame
{
	BLAME_CALL,	  /* the function or its message, which has spent an attempt */
	BLAME_SETUP,  /* it came before there was a message */
	BLAME_SERVER, /* a lack of space or memory, or a failure of the disk */
	BLAME_PAST	  /* its cause has gone */
} Blame;

/* This is an on-disk format: the column jmsq.handler.failure. */
typedef struct HandlerFailure
{
	char text[1008]; /* empty if there has been none */
	TimestampTz failed_at;
	int64 blame;
} HandlerFailure;

/* All need a transaction, but no rollback undoes them.  They ignore a handler that has changed. */
extern HandlerFailure handler_failure_read(QueueKey queue, int64 revision);
extern void handler_failure_note(QueueKey queue, int64 revision, const char *text, Blame blame);

/* The handler can receive, so what kept it from that has gone. */
extern void handler_failure_end_setup(QueueKey queue, int64 revision);

#endif
