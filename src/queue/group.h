/*
 * group.h
 *	  Message groups: one holder at a time, and in id order.
 */
#ifndef JMSQ_GROUP_H
#define JMSQ_GROUP_H

#include "utils/hsearch.h"

#include "queue/state.h"
#include "shmem/group_hint.h"

/* One scan's dealings with the groups of one queue.  Leave "fronts" NULL. */
typedef struct GroupGate
{
	TablePair *tables;
	const Destination *queue;
	TimestampTz now;
	bool for_lease; /* then the receiver is a new holder, even of a group that it has already */
	HTAB *fronts;
} GroupGate;

/*
 * May a ready message go out now?  If so, its group is locked until group_leave().  If not,
 * sets the blocker, which is permanent if another message is ahead of it.
 */
extern bool group_enter(GroupGate *gate, const MessageRow *message, Blocker *blocker);
extern void group_leave(GroupGate *gate, const MessageRow *message, bool taken);
extern void group_gate_reset(GroupGate *gate);

/*
 * Whoever locks or deletes a message of a group must call this afterwards, with no page claimed.
 * It shows receivers the group's next message.
 */
extern void group_advance(TablePair *tables, const Destination *queue, int64 group,
						  TimestampTz now);

/* What a message of a group has to wait for, if it were a new holder's. */
typedef struct GroupWait
{
	int64 front_id;	   /* of the first waiting message, if that is another one; or 0 */
	int64 held_id;	   /* of another that is in flight, or 0 */
	TimestampTz until; /* when time ends the wait for that, or else for the front; or TIME_NEVER */
} GroupWait;

extern GroupWait group_wait(TablePair *tables, const Destination *queue, const MessageRow *message,
							TimestampTz now);

#endif
