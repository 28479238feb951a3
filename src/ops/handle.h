/*
 * handle.h
 *	  Sets and removes handlers, and judges whether one can run.
 */
#ifndef JMSQ_HANDLE_H
#define JMSQ_HANDLE_H

#include "tables/handler.h"

/* The request has the destination, workers, selector and time-out.  False if it was so already. */
extern bool handle_set(Handler *request, Oid function);
extern bool handle_remove(const char *destination);

/* Whether a handler can run now.  The two texts are sentences for users, and NULL if it can. */
typedef struct HandlerVerdict
{
	Oid function; /* InvalidOid if it has gone */
	const char *problem;
	const char *remedy;
} HandlerVerdict;

extern HandlerVerdict handle_judge(const Handler *handler);

/* The type jmsq.message. */
extern Oid handle_message_type(void);

#endif
