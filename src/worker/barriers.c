/*
 * barriers.c
 *	  When the worker looks for barriers that are complete.
 *
 * A commit says where its tallies start, and a quick pass reads from there.  That only saves time:
 * a full pass finds all that there is to do, such as what a prepared transaction or a restore has
 * added, and the barriers that could not finish before.
 *
 * Mostly a pass has few rows to read.  But an old snapshot keeps the folded ones in the way, so
 * each kind gets only a share of the worker's time.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/duration.h"
#include "maintenance/fold.h"
#include "tables/follow_up.h"
#include "worker/barriers.h"
#include "worker/moves.h"

#define FULL_INTERVAL_MS 500

/* After a pass, the worker rests from its kind for this many times as long as it took. */
#define REST_FACTOR 5

/* But a follow-up is due within a second. */
#define MAX_QUICK_REST_MS 500

#define NO_STAMP PG_INT64_MAX

typedef struct Pass
{
	int64 next_from; /* the stamp at which the next one starts, or NO_STAMP if none is wanted */
	FoldPass progress;
	bool is_under_way;
	int64 spent_usecs;
	int64 not_before;
} Pass;

static Pass full = {.next_from = TALLY_START};
static Pass quick = {.next_from = NO_STAMP};

static Pass *current;
static bool has_closed = false;

static void
look_for_closed(void)
{
	has_closed = follow_up_exists();
}

static void
fold(void)
{
	if (current == &full && full.spent_usecs == 0)
		look_for_closed();
	current->is_under_way = moves_are_possible() && fold_slice(&current->progress);
}

/* After a failure the pass is given up, and the next full one makes good. */
static void
run_slice(Pass *pass)
{
	int64 start = clock_monotonic();
	bool succeeded;
	int64 rest_end;

	if (!pass->is_under_way)
	{
		*pass = (Pass){pass == &full ? TALLY_START : NO_STAMP, FOLD_FROM(pass->next_from)};
		has_closed &= pass != &full;
	}
	current = pass;
	pass->is_under_way = false;
	succeeded = step_try(fold, "finishing barriers");
	pass->is_under_way &= succeeded;
	pass->spent_usecs += clock_monotonic() - start;
	if (pass->is_under_way)
		return;

	rest_end = start + REST_FACTOR * pass->spent_usecs;
	if (!succeeded)
		pass->not_before = duration_add(start, RETRY_AFTER_ERROR_MS);
	else if (pass == &full)
		pass->not_before = Max(rest_end, duration_add(start, FULL_INTERVAL_MS));
	else
		pass->not_before = Min(rest_end, duration_add(start, MAX_QUICK_REST_MS));
}

static int64
due_at(const Pass *pass)
{
	return pass->is_under_way || pass->next_from != NO_STAMP ? pass->not_before : PG_INT64_MAX;
}

int64
barriers_run(void)
{
	if (due_at(&quick) <= clock_monotonic())
		run_slice(&quick);
	if (due_at(&full) <= clock_monotonic())
		run_slice(&full);
	return Min(due_at(&quick), due_at(&full));
}

void
barriers_hurry(int64 stamp)
{
	quick.next_from = Min(quick.next_from, stamp);
}

bool
barriers_need_worker(void)
{
	return has_closed;
}

bool
barriers_refresh(void)
{
	has_closed = false;
	return step_try(look_for_closed, "looking for closed barriers");
}
