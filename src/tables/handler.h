/*
 * handler.h
 *	  The rows that say which function handles a queue.
 */
#ifndef JMSQ_HANDLER_H
#define JMSQ_HANDLER_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "base/position.h"
#include "store/stored_role.h"

typedef struct Handler
{
	QueueKey queue;
	int64 revision; /* differs after any change; set when it is read */
	char *destination;
	Oid owner;				 /* it may be missing or dropped */
	StoredRole stored_owner; /* set when it is read */
	char *function_schema;
	char *function_name;
	char *function_owner; /* when the handler was set */
	Oid function_role;	  /* the same by id; it may be missing or dropped */
	int32 workers;
	char *selector; /* or NULL */
	int64 timeout_ms;
	ItemPointerData tid; /* set when it is read */
} Handler;

/* These read what is last committed, plus this transaction's changes. */
extern Handler *handler_read(QueueKey queue);
extern List *handler_read_all(void);

/* With NULL, removes the queue's handler.  Gives false if it was so already. */
extern bool handler_set(QueueKey queue, const Handler *handler);

#endif
