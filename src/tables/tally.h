/*
 * tally.h
 *	  The rows whose sum is the count of a barrier's members.
 */
#ifndef JMSQ_TALLY_H
#define JMSQ_TALLY_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "store/store.h"

/* Random, so a name that is used again gets another.  0 is none. */
typedef int64 BarrierId;

/* Or a change to such counts. */
typedef struct MemberCounts
{
	int64 pending;
	int64 acknowledged;
	int64 failed;
} MemberCounts;

typedef struct TallyRow
{
	BarrierId barrier;
	int64 stamp;
	MemberCounts counts;
	ItemPointerData tid;
} TallyRow;

/* Every fresh row has a later stamp than this. */
#define TALLY_START INT64CONST(1)

static inline void
tally_accumulate(MemberCounts *sum, MemberCounts more)
{
	sum->pending += more.pending;
	sum->acknowledged += more.acknowledged;
	sum->failed += more.failed;
}

static inline bool
tally_is_zero(MemberCounts counts)
{
	return counts.pending == 0 && counts.acknowledged == 0 && counts.failed == 0;
}

/* Adds a fresh row.  Even one of zeros has the worker look at the barrier. */
extern void tally_add(BarrierId barrier, bool unlogged, MemberCounts change);

/* Tells the worker where this transaction's rows start.  It cannot fail. */
extern void tally_end_transaction(bool has_committed);

/* Sets the flag if a row that the snapshot does not see may add a member. */
extern MemberCounts tally_sum(BarrierId barrier, Snapshot snapshot, bool *may_grow);

/*
 * The rest is for whoever has the maintenance lock.  This gives the fresh rows that can be folded,
 * from a stamp on, and moves the stamp past them.  It sets the flag if it stopped at the limit.
 */
extern List *tally_read_fresh(Store *store, int64 *stamp, int limit, bool *has_more);

/* Gives false if another transaction is changing the total.  With none, the TID is invalid. */
extern bool tally_read_total(Store *store, BarrierId barrier, TallyRow *total);
extern void tally_add_total(Store *store, BarrierId barrier, MemberCounts counts);
extern void tally_delete(Store *store, TallyRow *row);

#endif
