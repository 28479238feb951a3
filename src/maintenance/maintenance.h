/*
 * maintenance.h
 *	  What has to happen with time: expiry, dead letters, wake-ups, and clearing out.
 */
#ifndef JMSQ_MAINTENANCE_H
#define JMSQ_MAINTENANCE_H

#include "tables/destination.h"

/* Any other limit also ends a call after about ten milliseconds, however large the messages are. */
#define NO_LIMIT PG_INT64_MAX

#define MAINTAIN_MOVE 1	 /* otherwise all rows are left as they are */
#define MAINTAIN_PROBE 2 /* a wake-up may have been lost, so any ready message earns one */
#define MAINTAIN_RETRY 4 /* the moves that an earlier call has put off are made now */

typedef struct Maintained
{
	int64 moved; /* expired and dead-lettered messages */
	bool has_written;
	bool became_ready; /* waiters have been woken; the caller owes a notification */
} Maintained;

/*
 * Looks at the messages of a queue that were in flight or delayed, reading about "limit" rows at
 * most, and plans when to look again.
 */
extern Maintained maintenance_of_queue(const Destination *queue, int64 limit, int flags);

/* For a queue that is missing or paused: plans to look again if that is about to change. */
extern void maintenance_of_unusable(QueueId id);

/* Where the next call of maintenance_expire() starts in each table. */
typedef struct ExpiryProgress
{
	TimestampTz since[2];
	bool has_more; /* the last call stopped at its limit */
	bool is_scout; /* it only has the maintenance of each queue look at the rows */
} ExpiryProgress;

#define EXPIRY_START ((ExpiryProgress){{TIME_PAST, TIME_PAST}})

/* Is asked before a run of one queue's messages is moved.  If it says no, they are left. */
typedef bool (*ExpiryGuard)(QueueId id);

/* Removes up to "limit" expired messages.  The guard can be NULL. */
extern int64 maintenance_expire(ExpiryProgress *progress, int64 limit, ExpiryGuard guard);

/* Deletes the grants of roles that were dropped. */
extern void maintenance_forget_roles(void);

/* Does everything that is due, in the current transaction.  Gives the number of messages moved. */
extern int64 maintenance_all(void);

#endif
