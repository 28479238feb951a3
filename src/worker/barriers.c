/*
 * barriers.c
 *	  When the worker looks for barriers that are complete.
 *
 * A full pass over the fresh tallies finds all that there is to do, and mostly there are few.  But
 * an old snapshot keeps the folded ones in the way, and a long transaction can add any number.  So
 * full passes get only a share of the worker's time, and quick passes read the latest tallies.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/duration.h"
#include "maintenance/fold.h"
#include "shmem/segment.h"
#include "tables/follow_up.h"
#include "worker/barriers.h"
#include "worker/moves.h"

#define FULL_INTERVAL_MS 400

/* After a full pass, the worker rests from those for this many times as long as it took. */
#define FULL_REST_FACTOR 5

/* A quick pass waits this long for the commit, and starts at tallies that are this much older. */
#define QUICK_DELAY_MS 10
#define QUICK_OVERLAP_MS 200

typedef struct Pass
{
	FoldPass progress;
	bool is_under_way;
	int64 due_at;
} Pass;

static Pass full = {.due_at = 0};
static int64 full_usecs;

static Pass quick = {.due_at = PG_INT64_MAX};
static TimestampTz hurried_at = TIME_NEVER; /* first, since the last quick pass began */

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
	if (current == &full && full_usecs == 0)
		look_for_closed();
	current->is_under_way = moves_are_possible() && fold_slice(&current->progress);
}

/* After a failure the pass is given up, and the next full one makes good. */
static bool
run_slice(Pass *pass, int64 first_stamp)
{
	bool succeeded;

	if (!pass->is_under_way)
		pass->progress = FOLD_FROM(first_stamp);
	current = pass;
	pass->is_under_way = false;
	succeeded = step_try(fold, "finishing barriers");
	pass->is_under_way &= succeeded;
	return succeeded;
}

static void
run_full(void)
{
	int64 start = clock_monotonic();
	bool succeeded;

	if (!full.is_under_way)
	{
		full_usecs = 0;
		has_closed = false;
	}
	succeeded = run_slice(&full, TALLY_START);
	full_usecs += clock_monotonic() - start;
	if (!full.is_under_way)
		full.due_at = Max(duration_add(start, succeeded ? FULL_INTERVAL_MS : RETRY_AFTER_ERROR_MS),
						  start + FULL_REST_FACTOR * full_usecs);
}

static void
run_quick(void)
{
	int64 first_stamp = hurried_at - QUICK_OVERLAP_MS * USECS_PER_MSEC;

	if (!quick.is_under_way)
		hurried_at = TIME_NEVER;
	run_slice(&quick, first_stamp);
	if (!quick.is_under_way && hurried_at == TIME_NEVER)
		quick.due_at = PG_INT64_MAX;
}

int64
barriers_run(void)
{
	if (quick.due_at <= clock_monotonic())
		run_quick();
	if (full.due_at <= clock_monotonic())
		run_full();
	return Min(quick.due_at, full.due_at);
}

void
barriers_hurry(void)
{
	hurried_at = Min(hurried_at, segment_clock());
	quick.due_at = Min(quick.due_at, duration_add(clock_monotonic(), QUICK_DELAY_MS));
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
