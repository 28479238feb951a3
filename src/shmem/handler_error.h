/*
 * handler_error.h
 *	  How each handler last failed.
 */
#ifndef JMSQ_HANDLER_ERROR_H
#define JMSQ_HANDLER_ERROR_H

#include "shmem/segment.h"

#define HANDLER_ERROR_BYTES 1024

typedef enum Blame
{
	BLAME_CALL,	  /* the function or its message, which has spent an attempt */
	BLAME_SETUP,  /* it came before there was a message */
	BLAME_SERVER, /* a lack of space or memory, or a failure of the disk */
	BLAME_PAST	  /* its cause has gone */
} Blame;

typedef struct HandlerError
{
	const char *text; /* NULL if there has been none */
	TimestampTz failed_at;
	Blame blame;
} HandlerError;

extern void handler_error_attach(SegmentLayout *layout);

/* A handler is known by its revision.  The second allocates, and so can fail. */
extern void handler_error_note(int64 revision, const char *text, Blame blame);
extern HandlerError handler_error_read(int64 revision);

/* The handler can receive, so what kept it from that has gone. */
extern void handler_error_end_setup(int64 revision);

#endif
