/*
 * replay.h
 *	  Makes messages from history: anew for a target, or as a new subscription's backlog.
 */
#ifndef JMSQ_REPLAY_H
#define JMSQ_REPLAY_H

#include "message/filter.h"

/* Gives the number of messages sent.  The span includes "since" and not "until". */
extern int64 replay_messages(const char *source, const char *target, TimestampTz since,
							 TimestampTz until, const Filter *filter);

/* For a subscription that this transaction has just made. */
extern void replay_backlog(const char *subscription, TimestampTz since);

#endif
