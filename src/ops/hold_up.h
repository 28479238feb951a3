/*
 * hold_up.h
 *	  Finds what keeps a queue's ready messages from going out.
 */
#ifndef JMSQ_HOLD_UP_H
#define JMSQ_HOLD_UP_H

#include "ops/explain.h"

/* About one ready message, which stands for its whole group. */
typedef struct HoldUp
{
	int64 id;
	TimestampTz ready_since;
	const char *obstacle; /* NULL if a receive could take it, or its group's front, now */

	/* Of the message that its group waits for; or else of the message itself. */
	int64 cause_id;
	Explanation cause;
} HoldUp;

/* A HoldUp for each of the first ready messages.  It checks no right. */
extern List *hold_up_sample(const Destination *queue);

#endif
