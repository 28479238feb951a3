/*
 * barrier.h
 *	  The rows that give barriers their names, and remember how they finished.
 */
#ifndef JMSQ_BARRIER_H
#define JMSQ_BARRIER_H

#include "base/position.h"
#include "tables/tally.h"

/* All the rows of one name, merged.  Transactions that make it at one time each add a row. */
typedef struct Barrier
{
	BarrierId id;
	char *name;
	TimestampTz created_at;
	char *last_error; /* why its follow-up could not be sent, or NULL */

	/* Once it has finished.  Until then, the time is TIME_NEVER. */
	TimestampTz finished_at;
	MemberCounts counts;
	int64 closing; /* the digest of the arguments that closed it */
	char *destination;

	/* With no snapshot, these tell what other transactions are doing. */
	List *tids;			   /* of the rows that exist; none if only others are making it */
	TransactionId creator; /* is adding a row */
	TransactionId ender;   /* is finishing or dropping it */
} Barrier;

static inline bool
barrier_is_finished(const Barrier *barrier)
{
	return barrier->finished_at != TIME_NEVER;
}

/*
 * NULL if there is none, or if it finished over a day ago.  With no snapshot, the result is only
 * as lasting as the name's LOCK_BARRIER.
 */
extern Barrier *barrier_read(const char *name, Snapshot snapshot);

/* The name of one that has not finished, or NULL. */
extern char *barrier_name_of(BarrierId id);

/* Visits those that have not finished, some more than once. */
extern void barrier_visit_unfinished(Snapshot snapshot,
									 void (*visit)(void *argument, const Barrier *barrier),
									 void *argument);

/* These need the name's exclusive lock, under which the barrier was read. */
extern void barrier_insert(const Barrier *barrier);
extern void barrier_delete(const Barrier *barrier);

/* Deletes those whose name is free again.  Gives false if it stopped at the limit. */
extern bool barrier_delete_forgotten(int limit);

#endif
