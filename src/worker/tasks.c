/*
 * tasks.c
 *	  The work that the agenda holds for the worker: notifications, and visits to queues.
 *
 * It is done in short transactions, so that notifications are not held up behind a long chore. When
 * one of them fails, the error is logged and the work is planned again.
 *
 * The agenda's times are those of jmsq's clock, which stands still after the system's has stepped
 * back.  The worker therefore paces itself by the monotonic clock.  While jmsq's stands still, it
 * also takes what is planned for "in a moment" as due, since that moment may be an hour away.
 */
#include "postgres.h"

#include "commands/async.h"
#include "fmgr.h"
#include "utils/fmgroids.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "ops/upkeep.h"
#include "shmem/agenda.h"
#include "shmem/stats.h"
#include "store/locks.h"
#include "store/store.h"
#include "worker/dispatcher.h"
#include "worker/moves.h"
#include "worker/routine.h"
#include "worker/tasks.h"

/* Finding the due visits reads all tracked queues, and a sweep reads all queues. */
#define MIN_VISIT_INTERVAL_MS 2
#define MIN_SWEEP_INTERVAL_MS 1000

/* One transaction makes visits for this long. */
#define SLICE_MS 10

/* A round of visits includes this many of a sweep's, so that neither kind holds up the other. */
#define PROBES_A_ROUND 64

/* While jmsq's clock stands still, this is how often the worker looks ahead. */
#define STANDSTILL_INTERVAL_MS 100

typedef struct PlannedVisit
{
	QueueId queue;
	int flags;
} PlannedVisit;

/* These lists are in TopMemoryContext.  The first two are taken from the end. */
static List *visits = NIL; /* the rest of this round */
static List *probes = NIL; /* the rest of the sweep */
static List *to_notify = NIL;

/* On the monotonic clock. */
static int64 not_before[TASK_COUNT];
static int64 notified_at = 0;

static void
plan_visit(QueueId queue, int flags)
{
	visits = step_append_copy(visits, &(PlannedVisit){queue, flags}, sizeof(PlannedVisit));
}

/* NULL if it has gone, perhaps with the whole extension. */
static Destination *
find_queue(QueueId id)
{
	Destination *queue = id.installation == store_installation() ? resolve_key(id.key) : NULL;

	return queue != NULL && queue->kind != KIND_TOPIC ? queue : NULL;
}

static void
notify_queues(List *ids)
{
	ListCell *cell;

	foreach (cell, ids)
	{
		Destination *queue = find_queue(*(QueueId *) lfirst(cell));

		if (queue == NULL || queue->paused)
			continue;
		dispatcher_notice(queue->id.key);
		Async_Notify(name_channel(queue->name), queue->name);
	}
}

static void
send_notifications(void)
{
	notify_queues(to_notify);
	notify_queues(stats_take_notifications(agenda_take_pools(segment_clock())));
}

static void
plan_sweep(void)
{
	ListCell *cell;

	/* Once the notification queue is full, only this call frees what listeners have read since. */
	OidFunctionCall0(F_PG_NOTIFICATION_QUEUE_USAGE);

	foreach (cell, destination_list_ids())
		probes = step_append_copy(probes, lfirst(cell), sizeof(QueueId));
}

/* Stops after a visit that wrote, so that the next one's failure cannot undo it. */
static void
make_visits(void)
{
	int64 until = duration_add(clock_monotonic(), SLICE_MS);
	bool may_move = moves_are_possible();
	Visit visit = {0};

	do
	{
		PlannedVisit planned = *(PlannedVisit *) llast(visits);
		Destination *queue;
		bool is_allowed;

		pfree(llast(visits));
		visits = list_delete_last(visits);
		is_allowed = moves_begin(planned.queue) && may_move;
		queue = find_queue(planned.queue);
		if (queue == NULL)
		{
			upkeep_watch_unusable(planned.queue);
			continue;
		}

		if (is_allowed && lock_try_visit(queue->id.key))
			planned.flags |= VISIT_MOVE;
		visit = upkeep_visit(queue, SLICE_ROWS, planned.flags);
		if ((planned.flags & VISIT_MOVE) && !visit.has_written)
			lock_release_visit(queue->id.key);
		if (visit.became_ready)
			to_notify = step_append_copy(to_notify, &queue->id, sizeof(QueueId));
	} while (visits != NIL && !visit.has_written && clock_monotonic() < until);
}

static bool
stands_still(void)
{
	return segment_clock_lead() > STANDSTILL_INTERVAL_MS * USECS_PER_MSEC;
}

/* What is planned for this time or earlier is due. */
static TimestampTz
due_until(void)
{
	return duration_add(segment_clock(), stands_still() ? RETRY_AFTER_ERROR_MS : 0);
}

/* With no message sent since some time before the step, jmsq's clock goes back to that send. */
static void
notice_step_back(void)
{
	static TimestampTz last = TIME_PAST;
	TimestampTz now = segment_clock();

	if (duration_add(now, STANDSTILL_INTERVAL_MS) < last)
	{
		agenda_plan(TASK_SWEEP, TIME_PAST);
		routine_restart_expiry();
	}
	last = now;
}

/* When the task is due, on the monotonic clock. */
static int64
time_of(Task task)
{
	TimestampTz planned = agenda_next_time(task);
	int64 time;

	if (task == TASK_NOTIFY && planned != TIME_NEVER && planned != TIME_PAST)
		return duration_add(notified_at, COALESCE_MS);
	time = planned <= due_until() ? 0 : step_monotonic_time(planned);
	return Max(time, not_before[task]);
}

static bool
take_task(Task task, int64 min_interval_ms)
{
	int64 time = time_of(task);
	int64 now = clock_monotonic();

	if (now < time || !agenda_take(task, task == TASK_NOTIFY ? TIME_NEVER : due_until()))
		return false;
	if (min_interval_ms > 0 && stands_still())
		min_interval_ms = Max(min_interval_ms, STANDSTILL_INTERVAL_MS);
	not_before[task] = duration_add(now, min_interval_ms);
	return true;
}

static void
plan_sweep_after_error(void)
{
	agenda_plan(TASK_SWEEP, duration_add(segment_clock(), RETRY_AFTER_ERROR_MS));
}

/* A queue with more to do is due again at once, so it has to wait for the next round. */
static void
begin_round(void)
{
	ListCell *cell;

	for (int i = 0; i < PROBES_A_ROUND && probes != NIL; i++)
	{
		plan_visit(*(QueueId *) llast(probes), VISIT_PROBE);
		pfree(llast(probes));
		probes = list_delete_last(probes);
	}
	if (take_task(TASK_VISIT, MIN_VISIT_INTERVAL_MS))
		foreach (cell, stats_take_visits(due_until()))
			plan_visit(*(QueueId *) lfirst(cell), stands_still() ? VISIT_RETRY : 0);
}

void
tasks_run(void)
{
	notice_step_back();
	if (probes == NIL && take_task(TASK_SWEEP, MIN_SWEEP_INTERVAL_MS) &&
		!step_try(plan_sweep, "listing queues"))
		plan_sweep_after_error();
	if (visits == NIL)
		begin_round();
	if (visits != NIL)
		moves_try(make_visits, "visiting queues");
	if (!step_found_extension())
	{
		list_free_deep(visits);
		list_free_deep(probes);
		visits = probes = NIL;
	}

	if (take_task(TASK_NOTIFY, 0) || to_notify != NIL)
	{
		notified_at = clock_monotonic();
		if (!step_try(send_notifications, "notifying listeners"))
			plan_sweep_after_error();
		list_free_deep(to_notify);
		to_notify = NIL;
	}

	/* The routine keeps its own times.  Its entry in the agenda serves only to wake the worker. */
	agenda_take(TASK_ROUTINE, TIME_NEVER);
}

int64
tasks_next_time(void)
{
	int64 until = visits != NIL || probes != NIL ? 0 : PG_INT64_MAX;

	for (int task = 0; task < TASK_COUNT; task++)
	{
		int64 time = time_of(task);

		until = Min(until, time);
	}
	return until;
}
