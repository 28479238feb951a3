/*
 * dedupe.h
 *	  The rows that remember which dedupe keys have been sent.
 */
#ifndef JMSQ_DEDUPE_H
#define JMSQ_DEDUPE_H

#include "tables/destination.h"

/*
 * Records that a message is being sent with this key, and gives 0.  If the key was used within the
 * destination's window, gives that message's id instead, which is the same if it was reserved.
 * Waits for a sender of the same key.
 */
extern int64 dedupe_enter(const Destination *destination, const char *key, int64 message_id,
						  bool unlogged, TimestampTz now);

/* These skip rows that another transaction is deleting.  The first gives the number deleted. */
extern int64 dedupe_delete_expired(TimestampTz now, int64 limit);
extern void dedupe_delete_destination(QueueKey queue);

/*
 * Frees the key of a message, if it had one and nobody else is deleting it.  The caller must hold
 * no brief lock.
 */
extern void dedupe_forget_message(int64 message_id, TimestampTz sent_at);

/* The message for which this transaction has just entered the key has got another id. */
extern void dedupe_renumber(const Destination *destination, const char *key, int64 old_id,
							int64 new_id, bool unlogged, TimestampTz now);

#endif
