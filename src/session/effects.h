/*
 * effects.h
 *	  What this transaction has done to each queue, to be announced when it ends.
 */
#ifndef JMSQ_EFFECTS_H
#define JMSQ_EFFECTS_H

#include "nodes/pg_list.h"

#include "shmem/range.h"
#include "shmem/stats.h"

typedef enum Outcome
{
	OUTCOME_COMMIT,
	OUTCOME_ABORT,
	OUTCOME_PREPARE
} Outcome;

#define MAX_TOUCHED_SPANS 4

/* One queue, within one (sub)transaction. */
typedef struct Effects
{
	QueueChange change; /* applied at commit; deliveries count at abort too */
	int64 ready;		/* messages that a commit makes receivable */
	int64 locked;		/* messages that an abort may make receivable */
	bool dropped;
	bool distrusts_hints;

	/* Covers the rows that maintenance may have to look at.  Use effects_touch(). */
	int span_count[2];
	Span spans[2][MAX_TOUCHED_SPANS];
} Effects;

/* The pointer is good until the current subtransaction ends. */
extern Effects *effects_of(QueueId id);

/* Has this transaction done anything to any queue? */
extern bool effects_exist(void);

/* Pointers to the ids of the queues that it has put rows in.  An id can come twice. */
extern List *effects_list_added_to(void);

extern void effects_touch(Effects *effects, bool unlogged, const Span *span);
extern void effects_plan_maintenance(Effects *effects, TimestampTz time);

/* The commit ends a delivery that was made at this time. */
extern void effects_settle(Effects *effects, TimestampTz received_at);

/* By how many rows this transaction has changed a queue's length, and what it has booked. */
typedef struct Growth
{
	int64 net;
	int64 booked;
} Growth;

extern Growth effects_growth(QueueId id);

/* Or before a prepare. */
extern void effects_before_commit(void);

/*
 * For rows that were changed by SQL.  These drop the hints of the whole database, or of one queue,
 * now and again when a rollback or the transaction's end may make them false.
 */
extern void effects_distrust_hints(void);
extern void effects_distrust_queue(QueueId id);

/* These cannot fail.  Level 1 is the transaction itself. */
extern void effects_finish(int level, Outcome outcome);
extern void effects_hand_to_parent(int level);

#endif
