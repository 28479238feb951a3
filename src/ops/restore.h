/*
 * restore.h
 *	  Puts copies of messages that were exported into a queue, with their headers.
 */
#ifndef JMSQ_RESTORE_H
#define JMSQ_RESTORE_H

#include "engine/arrival.h"
#include "lock/locks.h"

typedef struct Restorer
{
	CallLocks locks;
	Arrival arrival;
	Changes changes;
	Message sender; /* what a send would set now */
	int64 stored;
	bool keeps_past;
	bool keeps_sender;
	bool has_lost_past;
	bool has_lost_sender;
} Restorer;

extern void restore_begin(Restorer *restorer, const char *name);

/*
 * "message" has the headers that the caller gave, with TIME_NEVER for a missing time, and the
 * properties that a send would accept.  "given" has jmsq's own properties too, or is NULL.
 */
extern void restore_add(Restorer *restorer, Message *message, struct varlena *given);

extern void restore_end(Restorer *restorer);

#endif
