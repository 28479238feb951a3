/*
 * create.h
 *	  Makes queues and topics, on first use or on request.
 */
#ifndef JMSQ_CREATE_H
#define JMSQ_CREATE_H

#include "tables/destination.h"

typedef enum Creation
{
	CREATE_QUEUE,
	CREATE_TOPIC,
	CREATE_DEAD_LETTER_QUEUE /* a queue with no delivery limit */
} Creation;

/*
 * Locks a name for use, and gives its destination, of whatever kind.  If there is none, makes one.
 * "created" may be NULL.
 */
extern Destination *create_if_missing(const char *name, Creation creation, bool *created);

/* The same for one who will add no message. */
extern Destination *create_to_manage(const char *name, Creation creation, bool *created);

/* The same for a sender: checks the right, and obeys jmsq.auto_create. */
extern Destination *create_for_sender(const char *name, Creation creation);

/* False if it was there. */
extern bool create_explicitly(const char *name, DestinationKind kind);

/* Gives the new name. */
extern char *create_temporary(DestinationKind kind);

#endif
