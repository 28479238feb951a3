/*
 * relocate.h
 *	  Moves a message, by deleting its row and inserting another.
 */
#ifndef JMSQ_RELOCATE_H
#define JMSQ_RELOCATE_H

#include "queue/change.h"

typedef enum DeathReason
{
	DEATH_MAX_DELIVERIES,
	DEATH_REJECTED,
	DEATH_EXPIRED,
	DEATH_BARRIER_FAILED
} DeathReason;

/* How the last attempt ended, for a row that nobody has locked; or NULL if there was none. */
extern const char *relocate_last_failure(const MessageRow *row);

/* Makes a dead letter of a message that has no row.  No page is claimed. */
extern void relocate_bury(Changes *changes, const Destination *queue, Message *message,
						  DeathReason reason, const char *detail);

/* Is it the follow-up of a barrier that failed, which went straight to the dead letters? */
extern bool relocate_was_never_sent(const Message *dead_letter);

/* The rest need the row to be claimed and not busy, and leave no page claimed. */

/* To the dead-letter or expiry queue, or nowhere.  The detail can be NULL. */
extern void relocate_dead_letter(Changes *changes, const Destination *queue, MessageRow *row,
								 DeathReason reason, const char *detail);

/*
 * Deletes the row and gives its message, for the caller to change and put back with
 * arrival_add_stored().
 */
extern void relocate_lift(Changes *changes, const Destination *queue, MessageRow *row,
						  Reason reason, const char *detail, Message *message);

/* Ends a hold by giving the message a new row in the same queue.  The detail can be NULL. */
extern void relocate_release(Changes *changes, const Destination *queue, MessageRow *row,
							 int32 count, TimestampTz due, const char *detail);

/* Gives a retry its place among the delayed messages.  Its receipt stays good. */
extern void relocate_retry(Changes *changes, const Destination *queue, MessageRow *row);

/*
 * To the back of a queue that is locked for use.  A "fresh" message forgets its history, and can go
 * to a topic.  Gives false if it was dropped there, as a last value that has been superseded.
 */
extern bool relocate_transfer(Changes *changes, const Destination *queue, MessageRow *row,
							  const Destination *target, bool fresh);

#endif
