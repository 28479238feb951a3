/*
 * shared_body.h
 *	  The rows that hold a published body once for all its copies.
 */
#ifndef JMSQ_SHARED_BODY_H
#define JMSQ_SHARED_BODY_H

#include "utils/snapshot.h"

#include "tables/message.h"

/*
 * Sets the body of a message that shares one, or its first "limit" bytes, and gives its full size.
 * It lasts as long as the current memory context.
 */
extern Size shared_body_fetch(Message *message, Size limit);

/* The copies of a restored body have come, so from now on it counts as any other. */
extern void shared_body_adopt(const MessageRow *copy);

/* Can bodies be shared?  Not if logical replication might carry the copies without them. */
extern bool shared_body_is_possible(Store *messages);

/* Stores the message's body, which its rows can then leave out. */
extern void shared_body_insert(const Message *message);

/* What a sweep knows of a body. */
typedef struct SharedBody
{
	int64 id;
	TimestampTz sent_at;
	bool is_restored; /* it came by SQL, so its copies may be yet to come */
	bool is_in_doubt; /* the snapshot does not see it yet, or a transaction is deleting it */
} SharedBody;

typedef bool (*OrphanTest)(void *argument, const SharedBody *body);

/*
 * Deletes those of the bodies in a span of ids that are orphans, which none in doubt is.  Looks at
 * about *budget of them, and takes that off.  Gives the id to go on with.
 */
extern int64 shared_body_sweep(int64 first, int64 last, Snapshot snapshot, int64 *budget,
							   OrphanTest is_orphan, void *argument);

/* Is there a body under this message's key, in any state? */
extern bool shared_body_exists(const Message *message);

#endif
