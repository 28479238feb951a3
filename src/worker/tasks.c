/*
 * tasks.c
 *	  The work that others plan for the worker: notifications, and the maintenance of queues.
 *
 * It is done in short transactions, so that notifications are not held up behind a long task. When
 * one of them fails, the error is logged and the work is planned again.
 *
 * The planned times are those of jmsq's clock, which stands still after the system's has stepped
 * back.  The worker therefore paces itself by the monotonic clock.  While jmsq's stands still, it
 * also takes what is planned for "in a moment" as due, since that moment may be an hour away.
 */
#include "postgres.h"

#include "commands/async.h"
#include "fmgr.h"
#include "utils/fmgroids.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "maintenance/maintenance.h"
#include "shmem/stats.h"
#include "shmem/worker_state.h"
#include "store/store.h"
#include "worker/barriers.h"
#include "worker/dispatcher.h"
#include "worker/inherited.h"
#include "worker/moves.h"
#include "worker/periodic.h"
#include "worker/tasks.h"

/* Finding the due queues reads all tracked queues, and a sweep reads all queues. */
#define MIN_MAINTAIN_INTERVAL_MS 2
#define MIN_SWEEP_INTERVAL_MS 1000

/* Under load, each look at the barriers ends in a commit. */
#define MIN_BARRIER_INTERVAL_MS 50

/* One transaction maintains queues for this long. */
#define SLICE_MS 10

/* A round includes this many of a sweep's queues, so that neither kind holds up the other. */
#define PROBES_A_ROUND 64

/* While jmsq's clock stands still, this is how often the worker looks ahead. */
#define STANDSTILL_INTERVAL_MS 100

typedef struct DueQueue
{
	QueueId queue;
	int flags;
} DueQueue;

/* These lists are in TopMemoryContext.  The first two are taken from the end. */
static List *due_queues = NIL; /* the rest of this round */
static List *probes = NIL;	   /* the rest of the sweep */
static List *to_notify = NIL;

/* On the monotonic clock. */
static int64 not_before[TASK_COUNT];
static int64 notified_at = 0;

static void
add_to_round(QueueId queue, int flags)
{
	due_queues = step_append_copy(due_queues, &(DueQueue){queue, flags}, sizeof(DueQueue));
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
	foreach_ptr (const QueueId, id, ids)
	{
		Destination *queue = find_queue(*id);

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
	notify_queues(stats_take_notifications(worker_state_take_pools(segment_clock())));
}

static void
plan_sweep(void)
{
	inherited_find();

	/* Once the notification queue is full, only this call frees what listeners have read since. */
	OidFunctionCall0(F_PG_NOTIFICATION_QUEUE_USAGE);

	foreach_ptr (const QueueId, id, destination_list_ids())
		probes = step_append_copy(probes, id, sizeof(QueueId));
}

/* Stops after a queue in which it wrote, so that the next one's failure cannot undo it. */
static void
maintain_due_queues(void)
{
	int64 until = duration_add(clock_monotonic(), SLICE_MS);
	bool may_move = moves_are_possible();
	Maintained result = {0};

	do
	{
		DueQueue planned = *(DueQueue *) llast(due_queues);
		Destination *queue;
		bool is_allowed;

		pfree(llast(due_queues));
		due_queues = list_delete_last(due_queues);
		is_allowed = moves_begin(planned.queue) && may_move;
		queue = find_queue(planned.queue);
		if (queue == NULL)
		{
			maintenance_of_unusable(planned.queue);
			continue;
		}

		if (is_allowed && lock_try_queue_rows(queue->id.key))
			planned.flags |= MAINTAIN_MOVE;
		result = maintenance_of_queue(queue, SLICE_ROWS, planned.flags);
		if ((planned.flags & MAINTAIN_MOVE) && !result.has_written)
			lock_release_queue_rows(queue->id.key);
		if (result.became_ready)
			to_notify = step_append_copy(to_notify, &queue->id, sizeof(QueueId));
	} while (due_queues != NIL && !result.has_written && clock_monotonic() < until);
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
		worker_state_plan(TASK_SWEEP, TIME_PAST);
		periodic_restart_expiry();
	}
	last = now;
}

/* When the task is due, on the monotonic clock. */
static int64
time_of(Task task)
{
	TimestampTz planned = worker_state_next_time(task);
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

	if (now < time || !worker_state_take(task, task == TASK_NOTIFY ? TIME_NEVER : due_until()))
		return false;
	if (min_interval_ms > 0 && stands_still())
		min_interval_ms = Max(min_interval_ms, STANDSTILL_INTERVAL_MS);
	not_before[task] = duration_add(now, min_interval_ms);
	return true;
}

static void
plan_sweep_after_error(void)
{
	worker_state_plan(TASK_SWEEP, duration_add(segment_clock(), RETRY_AFTER_ERROR_MS));
}

/* A queue with more to do is due again at once, so it has to wait for the next round. */
static void
begin_round(void)
{
	for (int i = 0; i < PROBES_A_ROUND && probes != NIL; i++)
	{
		add_to_round(*(QueueId *) llast(probes), MAINTAIN_PROBE);
		pfree(llast(probes));
		probes = list_delete_last(probes);
	}
	if (take_task(TASK_MAINTAIN, MIN_MAINTAIN_INTERVAL_MS))
		foreach_ptr (const QueueId, id, stats_take_due_queues(due_until()))
			add_to_round(*id, stands_still() ? MAINTAIN_RETRY : 0);
}

void
tasks_run(void)
{
	TimestampTz first_tally;

	notice_step_back();
	inherited_watch();
	if (probes == NIL && take_task(TASK_SWEEP, MIN_SWEEP_INTERVAL_MS) &&
		!step_try(plan_sweep, "listing queues"))
		plan_sweep_after_error();
	if (due_queues == NIL)
		begin_round();
	if (due_queues != NIL)
		moves_try(maintain_due_queues, "maintaining queues");
	if (!step_found_extension())
	{
		list_free_deep(due_queues);
		list_free_deep(probes);
		due_queues = probes = NIL;
	}

	if (take_task(TASK_NOTIFY, 0) || to_notify != NIL)
	{
		notified_at = clock_monotonic();
		if (!step_try(send_notifications, "notifying listeners"))
			plan_sweep_after_error();
		list_free_deep(to_notify);
		to_notify = NIL;
	}

	first_tally = worker_state_next_time(TASK_BARRIERS);
	if (take_task(TASK_BARRIERS, MIN_BARRIER_INTERVAL_MS))
		barriers_hurry(first_tally);

	/* Periodic work keeps its own times.  Its task serves only to wake the worker. */
	worker_state_take(TASK_PERIODIC, TIME_NEVER);
}

int64
tasks_next_time(void)
{
	int64 until = due_queues != NIL || probes != NIL ? 0 : PG_INT64_MAX;

	for (int task = 0; task < TASK_COUNT; task++)
	{
		int64 time = time_of(task);

		until = Min(until, time);
	}
	return until;
}
