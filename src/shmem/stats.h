/*
 * stats.h
 *	  Each queue's counters, and the work that it has waiting for the worker.
 */
#ifndef JMSQ_STATS_H
#define JMSQ_STATS_H

#include "nodes/pg_list.h"

#include "base/position.h"

/* In the order of the columns of jmsq.stats. */
typedef enum Counter
{
	COUNTER_SENT,
	COUNTER_DELIVERED,
	COUNTER_ACKNOWLEDGED,
	COUNTER_REDELIVERED,
	COUNTER_EXPIRED,
	COUNTER_DEAD_LETTERED,
	COUNTER_UNROUTED,

	/* These are of subscriptions, and only for jmsq.health(). */
	COUNTER_MISSED_FOR_RIGHT,
	COUNTER_MISSED_FOR_MISTAKE,
	COUNTER_HAD_SUSPECT, /* see filter_judge() */
	COUNTER_COUNT
} Counter;

/* How long deliveries took, and how they ended. */
typedef struct Deliveries
{
	double waited_usecs; /* from due to delivery */
	double worked_usecs; /* from delivery to settlement */
	int64 settled;
	int64 failed;
} Deliveries;

/* How the last deliveries ended: a bit for each, the latest lowest, which is set for a failure. */
typedef struct Outcomes
{
	uint32 bits;
	int count; /* at most RECENT_OUTCOMES */
	TimestampTz failed_at;
} Outcomes;

#define RECENT_OUTCOMES 20

/* The room that a transaction has booked in a queue.  See queue/room.c. */
typedef struct Booking
{
	int64 rows;
	int64 lost;	   /* of those, what went when the queue's entry was evicted */
	uint64 ledger; /* the entry that has the rest */
} Booking;

typedef struct QueueFacts
{
	int64 counters[COUNTER_COUNT];
	Deliveries deliveries;
	Outcomes recent;
	TimestampTz delivered_at; /* of the last delivery, or 0 */
	int64 miscased_selector;  /* the tag of the last that missed a publish by a name's case */
	int64 length;			  /* at least the committed rows; see queue/room.c */
	int64 booked;			  /* by open transactions, for rows that they add */
	int64 added;			  /* by all commits */
	TimestampTz measured_at;  /* when the length was last counted, or 0 */
	uint64 ledger;			  /* rises when the queue has been evicted, and only then */
	int64 last_unbooked_id;	  /* an uncommitted row with a higher id has its booking */

	/* If this is known, no message that is due after used_until has ever been delivered. */
	bool is_use_known;
	Position used_until;
	uint64 epoch; /* not 0; differs once the queue has been evicted */
} QueueFacts;

/* What a finished transaction did to a queue. */
typedef struct QueueChange
{
	int64 counters[COUNTER_COUNT];
	Deliveries deliveries;
	int64 added;
	int64 removed;
	Booking booked;
	TimestampTz committing_at; /* from before the commit could be seen */
	bool notify;
	TimestampTz maintain_at;
} QueueChange;

static inline void
stats_add_deliveries(Deliveries *total, const Deliveries *more)
{
	total->waited_usecs += more->waited_usecs;
	total->worked_usecs += more->worked_usecs;
	total->settled += more->settled;
	total->failed += more->failed;
}

static inline void
stats_add_booking(Booking *total, Booking later)
{
	if (later.ledger > total->ledger)
		*total = (Booking){total->rows, total->rows, later.ledger};
	total->rows += later.rows;
	total->lost += later.lost;
}

extern void stats_apply(QueueId id, const QueueChange *change);
extern void stats_note_miscased(QueueId id, int64 selector_tag);
extern void stats_plan_maintenance(QueueId id, TimestampTz time);
extern bool stats_is_busy(QueueId id);
extern void stats_forget(QueueId id);

/* A consumer may now be idle, so the next notification is urgent. */
extern void stats_note_empty(QueueId id);

/* Every delivery from before the facts with this epoch were read has been noted. */
extern void stats_note_all_use(QueueId id, uint64 epoch, Position used_until);

extern void stats_note_new_queue(QueueId id);
extern QueueFacts stats_facts(QueueId id);

/* Books so many rows, if any, provided that the length is known and then within the bound. */
extern bool stats_book_room(QueueId id, int64 rows, int64 bound, Booking *booking);

/* The facts are from before the count began. */
extern void stats_set_length(QueueId id, int64 length, int64 last_unbooked_id,
							 const QueueFacts *before);
extern void stats_doubt_length(QueueId id);

/* For the worker.  These clear what they return, a list of QueueId pointers, and can fail. */
extern List *stats_take_notifications(uint32 pools);
extern List *stats_take_due_queues(TimestampTz now);

#endif
