/*
 * routine.c
 *	  What the worker does now and then: it removes what has expired or ended.
 *
 * Each chore does a short slice in a transaction of its own, and has its own time.  One that is
 * long or fails thus holds up neither the others nor notifications.
 *
 * Messages expire in order of time, so one queue's backlog would hold up all that expire after it.
 * While the first pass is behind, a second runs ahead, and leaves out each queue that slows it.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/duration.h"
#include "destination/removal.h"
#include "ops/body_sweep.h"
#include "ops/history_trim.h"
#include "ops/upkeep.h"
#include "shmem/segment.h"
#include "store/dedupe.h"
#include "store/store.h"
#include "worker/moves.h"
#include "worker/routine.h"

#define INTERVAL_MS 500
#define THOROUGH_INTERVAL_MS 60000

typedef struct Chore
{
	bool (*slice)(void); /* gives whether there is more to do at once */
	const char *activity;
	ExpiryProgress *progress; /* is put back if the slice fails; or NULL */
	int64 due_at;
} Chore;

static ExpiryProgress expiry = {{TIME_PAST, TIME_PAST}};
static ExpiryProgress overtaking = {.never_returns = true};

/* The queues on which a slice of the second pass has run out, in TopMemoryContext. */
static List *slowed_once = NIL;
static List *backlogs = NIL; /* twice, so they are left out */

static const Chore *current;
static bool has_more;

void
routine_restart_expiry(void)
{
	expiry = EXPIRY_START;
}

static bool
clear_out(void)
{
	static int64 thorough_at = 0;

	if (clock_monotonic() >= thorough_at)
	{
		thorough_at = duration_add(clock_monotonic(), THOROUGH_INTERVAL_MS);
		routine_restart_expiry();
		upkeep_forget_roles();
	}
	removal_clean_up();
	return dedupe_delete_expired(segment_clock(), SLICE_ROWS) >= SLICE_ROWS;
}

static bool
expire(void)
{
	if (!expiry.has_more)
	{
		memcpy(overtaking.since, expiry.since, sizeof(expiry.since));
		list_free_deep(slowed_once);
		list_free_deep(backlogs);
		slowed_once = backlogs = NIL;
	}
	upkeep_expire(&expiry, SLICE_ROWS, moves_begin);
	return expiry.has_more;
}

static bool
begin_moves_past_backlogs(QueueId id)
{
	return !moves_list_has(backlogs, id) && moves_begin(id);
}

static bool
overtake(void)
{
	if (!expiry.has_more)
		return false;
	if (upkeep_expire(&overtaking, SLICE_ROWS, begin_moves_past_backlogs) > 0 &&
		overtaking.has_more)
	{
		QueueId last = moves_last_queue();
		List **list = moves_list_has(slowed_once, last) ? &backlogs : &slowed_once;

		*list = step_append_copy(*list, &last, sizeof(QueueId));
	}
	return overtaking.has_more;
}

static bool
sweep_bodies(void)
{
	return store_is_updated() && body_sweep();
}

static bool
trim_history(void)
{
	return store_is_updated() && history_trim();
}

static void
run_slice(void)
{
	has_more = moves_are_possible() && current->slice();
}

/* Gives the pause that should follow. */
static int64
run_chore(const Chore *chore)
{
	ExpiryProgress before = chore->progress != NULL ? *chore->progress : EXPIRY_START;
	MovesResult result;

	current = chore;
	has_more = false;
	result = moves_try(run_slice, chore->activity);
	if (result == MOVES_DONE)
		return has_more ? 0 : INTERVAL_MS;
	if (chore->progress != NULL)
		*chore->progress = before;
	return result == MOVES_QUEUE_FAILED ? INTERVAL_MS : RETRY_AFTER_ERROR_MS;
}

/* All that are due are timed from one moment, so that an idle worker wakes once for them all. */
int64
routine_run(void)
{
	static Chore chores[] = {
		{clear_out, "clearing out"},
		{expire, "removing what has expired", &expiry},
		{overtake, "removing what has expired", &overtaking},
		{sweep_bodies, "deleting shared bodies"},
		{trim_history, "trimming history"},
	};
	int64 now = clock_monotonic();
	int64 next = PG_INT64_MAX;

	for (Chore *chore = chores; chore < chores + lengthof(chores); chore++)
	{
		if (chore->due_at <= now)
			chore->due_at = duration_add(now, run_chore(chore));
		next = Min(next, chore->due_at);
	}
	return next;
}
