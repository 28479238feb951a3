/*
 * tasks.c
 *	  The worker's work: notifications, visits to queues, and routine clearing out.
 *
 * It is done in short transactions, so that notifications are not held up behind a long chore. When
 * one of them fails, the error is logged and the work is planned again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/async.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/duration.h"
#include "base/name.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "ops/history.h"
#include "ops/upkeep.h"
#include "shmem/agenda.h"
#include "shmem/stats.h"
#include "store/dedupe.h"
#include "store/locks.h"
#include "store/store.h"
#include "worker/tasks.h"

#define ROUTINE_INTERVAL_MS 500
#define THOROUGH_INTERVAL_MS 60000
#define RETRY_AFTER_ERROR_MS 1500

/* Finding the due visits reads all tracked queues, and a sweep reads all queues. */
#define MIN_VISIT_INTERVAL_MS 2
#define MIN_SWEEP_INTERVAL_MS 1000

/* The size of one transaction's work. */
#define SLICE_ROWS 5000
#define SLICE_MS 10

typedef struct PlannedVisit
{
	QueueId queue;
	int flags;
} PlannedVisit;

/* These lists are in TopMemoryContext.  The visits are made from the end. */
static List *visits = NIL;
static List *to_notify = NIL;

/* The queue that is to blame if the current transaction fails. */
static QueueId suspect;
static bool has_suspect = false;

/* Queues whose moves have failed.  Until they are forgiven, nothing in them is moved. */
static List *failed_queues = NIL;
static TimestampTz forgive_at;

static ExpiryProgress expiry;
static TimestampTz not_before[TASK_COUNT];
static bool has_extension = false;

static List *
append_copy(List *list, const void *item, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list = lappend(list, memcpy(palloc(size), item, size));
	MemoryContextSwitchTo(caller);
	return list;
}

static void
plan_visit(QueueId queue, int flags)
{
	visits = append_copy(visits, &(PlannedVisit){queue, flags}, sizeof(PlannedVisit));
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

		if (queue != NULL && !queue->paused)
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
		plan_visit(*(QueueId *) lfirst(cell), VISIT_PROBE);
}

static bool
has_failed(QueueId id)
{
	ListCell *cell;

	if (segment_clock() >= forgive_at)
	{
		list_free_deep(failed_queues);
		failed_queues = NIL;
	}
	foreach (cell, failed_queues)
		if (queue_id_equal(*(QueueId *) lfirst(cell), id))
			return true;
	return false;
}

static bool
begin_moves(QueueId id)
{
	suspect = id;
	has_suspect = true;
	return !has_failed(id);
}

static void
note_failure(QueueId id)
{
	forgive_at = duration_add(segment_clock(), RETRY_AFTER_ERROR_MS);
	failed_queues = append_copy(failed_queues, &id, sizeof(QueueId));
	stats_plan_visit(id, forgive_at);
}

/* Stops after a visit that wrote, so that the next one's failure cannot undo it. */
static void
make_visits(void)
{
	TimestampTz until = duration_add(segment_clock(), SLICE_MS);
	bool may_move = lock_try_maintenance();
	Visit visit = {0};

	do
	{
		PlannedVisit planned = *(PlannedVisit *) llast(visits);
		Destination *queue;
		bool is_allowed;

		pfree(llast(visits));
		visits = list_delete_last(visits);
		is_allowed = begin_moves(planned.queue) && may_move;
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
			to_notify = append_copy(to_notify, &queue->id, sizeof(QueueId));
	} while (visits != NIL && !visit.has_written && segment_clock() < until);
}

static void
expire_messages(void)
{
	if (lock_try_maintenance() && upkeep_expire(&expiry, SLICE_ROWS, begin_moves) >= SLICE_ROWS)
		agenda_plan(TASK_ROUTINE, TIME_PAST);
}

static void
clear_out(void)
{
	static TimestampTz thorough_at = TIME_PAST;
	TimestampTz now = segment_clock();

	if (!lock_try_maintenance())
		return;
	if (now >= thorough_at)
	{
		thorough_at = duration_add(now, THOROUGH_INTERVAL_MS);
		expiry = EXPIRY_START;
		upkeep_forget_roles();
	}
	removal_clean_up();
	if (dedupe_delete_expired(now, SLICE_ROWS) >= SLICE_ROWS)
		agenda_plan(TASK_ROUTINE, TIME_PAST);
	if (history_trim())
		agenda_plan(TASK_ROUTINE, TIME_PAST);
}

/* DROP EXTENSION locks the extension before its tables, so doing the same avoids a deadlock. */
static bool
lock_extension(void)
{
	Oid extension = get_extension_oid("jmsq", true);

	if (!OidIsValid(extension))
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid("jmsq", true) == extension;
}

static void
run_transaction(void (*step)(void))
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	has_extension = lock_extension();
	if (has_extension)
		step();
	else
	{
		list_free_deep(visits);
		visits = NIL;
	}
	PopActiveSnapshot();
	CommitTransactionCommand();
}

/* Runs a step in a transaction of its own.  If that fails, logs the error and gives false. */
static bool
try_step(void (*step)(void), const char *activity)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool succeeded = true;

	pgstat_report_activity(STATE_RUNNING, activity);
	has_suspect = false;
	PG_TRY();
	{
		run_transaction(step);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
		succeeded = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	if (!succeeded && has_suspect)
		note_failure(suspect);
	pgstat_report_activity(STATE_IDLE, NULL);
	return succeeded;
}

/* Gives false after a failure that leaving one queue out would not get round. */
static bool
run_routine(void)
{
	bool succeeded = try_step(clear_out, "clearing out");
	ExpiryProgress before = expiry;

	if (try_step(expire_messages, "removing what has expired"))
		return succeeded;
	expiry = before;
	return succeeded && has_suspect;
}

static bool
take_task(Task task, TimestampTz now, int64 min_interval_ms)
{
	if (now < not_before[task] || !agenda_take(task, now))
		return false;
	not_before[task] = duration_add(now, min_interval_ms);
	return true;
}

void
tasks_run(TimestampTz now)
{
	TimestampTz retry_at = duration_add(now, RETRY_AFTER_ERROR_MS);
	ListCell *cell;

	if (visits == NIL && take_task(TASK_SWEEP, now, MIN_SWEEP_INTERVAL_MS) &&
		!try_step(plan_sweep, "listing queues"))
		agenda_plan(TASK_SWEEP, retry_at);
	if (take_task(TASK_VISIT, now, MIN_VISIT_INTERVAL_MS))
		foreach (cell, stats_take_visits(now))
			plan_visit(*(QueueId *) lfirst(cell), 0);

	if (visits != NIL)
		try_step(make_visits, "visiting queues");

	if (take_task(TASK_NOTIFY, now, 0) || to_notify != NIL)
	{
		if (!try_step(send_notifications, "notifying listeners"))
			agenda_plan(TASK_SWEEP, retry_at);
		list_free_deep(to_notify);
		to_notify = NIL;
	}

	if (take_task(TASK_ROUTINE, now, 0))
		agenda_plan(TASK_ROUTINE,
					run_routine() ? duration_add(now, ROUTINE_INTERVAL_MS) : retry_at);
}

TimestampTz
tasks_next_time(void)
{
	TimestampTz until = visits != NIL ? TIME_PAST : TIME_NEVER;

	for (int task = 0; task < TASK_COUNT; task++)
	{
		TimestampTz time = agenda_next_time(task);

		until = Min(until, Max(time, not_before[task]));
	}
	return until;
}

bool
tasks_found_extension(void)
{
	return has_extension;
}
