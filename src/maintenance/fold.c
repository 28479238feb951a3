/*
 * fold.c
 *	  Folds fresh tallies into their barriers' totals, and finishes the barriers that are complete.
 *
 * The fresh tallies are also the list of barriers to look at.  So one that is idle costs nothing,
 * and no crash, failover or restore can lose the news that one is complete.  The rule is that a
 * closed barrier whose logged tallies show no pending member has a fresh tally:
 *
 * - Whoever closes a barrier or settles a member adds one.
 * - If the barrier cannot finish yet, the fold leaves one of zeros.  A join may be about to roll
 *	 back, the follow-up's queue may be full, or a crash may take the members that are unlogged.
 *
 * The sum here is only a sign, since it lacks the fresh tallies outside the slice.  finish.c counts
 * for itself.  Only a fold deletes tallies, those of finished and dropped barriers too.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "engine/finish.h"
#include "lock/locks.h"
#include "maintenance/fold.h"
#include "tables/barrier.h"
#include "tables/follow_up.h"

#define SLICE_TALLIES 2000

/* Each may take a subtransaction, of which a transaction can have 64 at no cost to others. */
#define SLICE_BARRIERS 50

typedef struct Folder
{
	TablePair tables;
	bool unlogged;
	bool has_finished; /* some barrier, whose follow-up may have completed another */
} Folder;

static void
delete_totals(Folder *folder, BarrierId id)
{
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Store *store = table_pair_get(&folder->tables, unlogged);
		TallyRow total;

		if (tally_read_total(store, id, &total))
			tally_delete(store, &total);
	}
}

/* The rows are fresh tallies of one barrier. */
static void
fold_barrier(Folder *folder, List *rows)
{
	Store *store = table_pair_get(&folder->tables, folder->unlogged);
	const TallyRow *first = linitial(rows);
	BarrierId id = first->barrier;
	const char *name = barrier_name_of(id);
	MemberCounts sum;
	TallyRow total;
	bool is_due;
	bool is_over;

	CommandCounterIncrement();
	if (!tally_read_total(store, id, &total))
		return;
	sum = total.counts;
	foreach_ptr (const TallyRow, row, rows)
		tally_accumulate(&sum, row->counts);
	is_due =
		name != NULL && !folder->unlogged && sum.pending <= 0 && follow_up_read(id, NULL) != NULL;
	is_over = name == NULL || (is_due && finish_try(name, id));

	/* All that it has is the tally of zeros that an earlier fold left. */
	if (!is_over && is_due && list_length(rows) == 1 && tally_is_zero(first->counts))
		return;
	foreach_ptr (TallyRow, row, rows)
		tally_delete(store, row);
	if (is_over)
	{
		folder->has_finished |= name != NULL;
		delete_totals(folder, id);
		return;
	}
	tally_delete(store, &total);
	tally_add_total(store, id, sum);
	if (is_due)
		tally_add(id, false, (MemberCounts){0});
}

/* A list of lists, one for each barrier.  It stops, and sets the pass back, at one too many. */
static List *
read_slice(Store *store, int64 *stamp, bool *has_more)
{
	List *rows = tally_read_fresh(store, stamp, SLICE_TALLIES, has_more);
	List *barriers = NIL;

	foreach_ptr (TallyRow, row, rows)
	{
		ListCell *own;

		foreach (own, barriers)
			if (((TallyRow *) linitial(lfirst(own)))->barrier == row->barrier)
				break;
		if (own != NULL)
			lfirst(own) = lappend(lfirst(own), row);
		else if (list_length(barriers) < SLICE_BARRIERS)
			barriers = lappend(barriers, list_make1(row));
		else
		{
			*stamp = row->stamp;
			*has_more = true;
			break;
		}
	}
	return barriers;
}

bool
fold_slice(FoldPass *pass)
{
	Folder folder = {table_pair_open(STORE_TALLY, RowExclusiveLock)};
	bool has_more = false;

	/* A dump's tables are loaded one by one, and until the last the counts mean nothing. */
	if (lock_is_restoring())
		return false;
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Store *store = table_pair_get(&folder.tables, unlogged);
		bool is_cut_short;

		folder.unlogged = unlogged;
		foreach_ptr (List, rows, read_slice(store, &pass->stamps[unlogged], &is_cut_short))
			fold_barrier(&folder, rows);
		has_more |= is_cut_short;
	}
	table_pair_close(&folder.tables);
	return !barrier_delete_forgotten(SLICE_TALLIES) || has_more || folder.has_finished;
}

void
fold_all(void)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq fold", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	FoldPass pass = FOLD_FROM(TALLY_START);

	while (fold_slice(&pass))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
