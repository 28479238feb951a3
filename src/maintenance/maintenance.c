/*
 * maintenance.c
 *	  What has to happen with time: expiry, dead letters, wake-ups, and clearing out.
 *
 * No receive depends on any of it.  Delivery state is in no index, so maintenance has a hint of its
 * own for each queue.  That hint forgets ready messages, and a transaction that locks or delays one
 * reopens it when it ends.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "engine/relocate.h"
#include "engine/take.h"
#include "lock/locks.h"
#include "maintenance/body_sweep.h"
#include "maintenance/fold.h"
#include "maintenance/history_trim.h"
#include "maintenance/maintenance.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "session/rights.h"
#include "shmem/prepared.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"
#include "tables/dedupe.h"

/* A retry that is due sooner than this is not worth a new row, whose commit would delay it. */
#define MIN_REQUEUE_MS 20

#define RETRY_MS 100
#define SLICE_MS 10

/* A row can reach the index a little after it has expired. */
#define EXPIRY_OVERLAP USECS_PER_SEC

typedef enum Action
{
	ACTION_NONE,
	ACTION_EXPIRE,
	ACTION_DEAD_LETTER,
	ACTION_REPLACE, /* delete a message that has come back behind a later value */
	ACTION_REQUEUE	/* give a retry its new place, among the delayed messages */
} Action;

static bool
is_worth_requeuing(const MessageRow *row, TimestampTz now)
{
	const Delivery *delivery = &row->delivery;

	return delivery->retry_at > duration_add(now, MIN_REQUEUE_MS) &&
		   delivery->retry_at < row->expires_at;
}

/* With no action, the blocker says when to look again; if it is none, the message is ready. */
static Action
choose_action(Changes *changes, const Destination *queue, const MessageRow *row, Blocker *blocker)
{
	*blocker = blocker_until(TIME_NEVER);
	if (row->row->gone || state_is_busy(row, blocker))
		return ACTION_NONE;

	switch (state_of(row, queue, changes->now, blocker))
	{
		case STATE_EXPIRED:
			return ACTION_EXPIRE;
		case STATE_EXHAUSTED:
			return ACTION_DEAD_LETTER;
		case STATE_IN_FLIGHT:
			return ACTION_NONE;
		default:
			if (last_value_row_is_superseded(&changes->tables, queue, row))
				return ACTION_REPLACE;
			return is_worth_requeuing(row, changes->now) ? ACTION_REQUEUE : ACTION_NONE;
	}
}

/* Gives the action that it took. */
static Action
tend(Changes *changes, const Destination *queue, MessageRow *row, Blocker *blocker)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	Action action = choose_action(changes, queue, row, blocker);

	if (action == ACTION_NONE)
		return action;
	claim_enter(&changes->claim, row);
	action = choose_action(changes, queue, row, blocker);
	if (action == ACTION_NONE)
	{
		claim_leave(&changes->claim);
		return action;
	}

	scratch = AllocSetContextCreate(caller, "jmsq maintenance", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	if (action == ACTION_REQUEUE)
		relocate_retry(changes, queue, row);
	else if (action == ACTION_REPLACE)
		change_delete(changes, queue, row, REASON_REPLACED, NULL);
	else
		relocate_dead_letter(changes, queue, row,
							 action == ACTION_EXPIRE ? DEATH_EXPIRED : DEATH_MAX_DELIVERIES,
							 relocate_last_failure(row));
	claim_leave(&changes->claim);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	*blocker = blocker_transaction(GetCurrentTransactionId(), false);
	return action;
}

static int64
slice_end(int64 limit)
{
	return limit == NO_LIMIT ? PG_INT64_MAX : duration_add(clock_monotonic(), SLICE_MS);
}

/* Most of a move's time is spent as its row is flushed, so that is done at each power of two. */
static void
count_move(Changes *changes, int64 *moves)
{
	++*moves;
	if ((*moves & (*moves - 1)) == 0)
		change_flush(changes);
}

static DestinationRows
read_destination(QueueKey key)
{
	DestinationRows rows;

	lock_briefly(LOCK_CATALOG_KEY, key);
	rows = destination_read_for_change(key);
	lock_release(LOCK_CATALOG_KEY, key);
	return rows;
}

/* Nothing will tell of the commit if it is a prepared transaction that creates or resumes it. */
void
maintenance_of_unusable(QueueId id)
{
	TimestampTz soon = duration_add(segment_clock(), RETRY_MS);
	DestinationRows rows;

	if (id.installation != store_installation())
		return;
	rows = read_destination(id.key);
	if (rows.current == NULL)
	{
		if (TransactionIdIsValid(rows.creator) || TransactionIdIsValid(rows.changer))
			stats_plan_maintenance(id, soon);
	}
	else if (rows.current->kind != KIND_TOPIC && resolve_is_alive(rows.current) &&
			 (!rows.current->paused || TransactionIdIsValid(rows.changer)))
		worker_state_plan(TASK_SWEEP, soon);
}

/* Nor if one raises a limit. */
static bool
has_room(const Destination *queue)
{
	DestinationRows rows;

	if (take_is_possible(queue))
		return true;
	if (max_prepared_xacts == 0)
		return false;
	rows = read_destination(queue->id.key);
	if (TransactionIdIsValid(rows.changer) ||
		(rows.current != NULL && rows.current->row_id != queue->row_id))
		worker_state_plan(TASK_SWEEP, duration_add(segment_clock(), RETRY_MS));
	return false;
}

Maintained
maintenance_of_queue(const Destination *queue, int64 limit, int flags)
{
	ScanOptions options = {.purpose = SCAN_MAINTENANCE,
						   .lookahead_ms = flags & MAINTAIN_RETRY ? 2 * RETRY_MS : 0};
	Maintained result = {0};
	int64 until = slice_end(limit);
	int64 moves = 0;
	int64 ready = 0;
	TimestampTz next;
	MessageRow *row;
	Scan *scan;
	Changes changes;

	change_begin(&changes);
	options.now = changes.now;
	scan = scan_begin(&changes.tables, queue, &options);
	while ((row = scan_next(scan)) != NULL && scan_effort(scan) <= limit &&
		   (moves == 0 || clock_monotonic() < until))
	{
		Blocker blocker;
		Action done = ACTION_NONE;

		if (flags & MAINTAIN_MOVE)
			done = tend(&changes, queue, row, &blocker);
		else if (choose_action(&changes, queue, row, &blocker) != ACTION_NONE)
			blocker = blocker_until(duration_add(changes.now, RETRY_MS));

		result.moved += done == ACTION_EXPIRE || done == ACTION_DEAD_LETTER;
		result.has_written |= done != ACTION_NONE;
		if (blocker_is_none(&blocker))
			ready++;
		else
			scan_keep(scan, blocker);
		if (done != ACTION_NONE)
			count_move(&changes, &moves);
	}
	if (row != NULL)
		scan_keep(scan, BLOCKER_NONE);

	/* It may have been a prepared one, whose acks let the next messages of their groups go. */
	if (scan_saw_transaction_end(scan))
		flags |= MAINTAIN_PROBE;
	next = scan_end(scan).next;
	prepared_settle();
	change_end(&changes);
	stats_plan_maintenance(queue->id, row != NULL ? TIME_PAST : next);

	if (queue->paused)
		maintenance_of_unusable(queue->id);
	else if (limit_is_on(queue))
		ready = has_room(queue) ? PG_INT32_MAX : 0;
	else if ((flags & MAINTAIN_PROBE) && take_is_possible(queue))
		ready = PG_INT32_MAX;
	result.became_ready = ready > 0 && !queue->paused;
	if (result.became_ready)
		waiter_wake(queue->id, ready);
	return result;
}

static void
leave_to_queue(const MessageRow *row)
{
	Effects *effects = effects_of((QueueId){row->queue, store_installation()});

	effects_touch(effects, message_is_unlogged(row), &(Span){row->position, row->position});
	effects_plan_maintenance(effects, TIME_PAST);
}

/* A message in flight is left to the maintenance that follows its return. */
static int64
expire_table(Changes *changes, bool unlogged, ExpiryProgress *progress, int64 limit,
			 ExpiryGuard guard)
{
	TimestampTz *since = &progress->since[unlogged];
	int64 until = slice_end(limit);
	TimestampTz resume = changes->now - EXPIRY_OVERLAP;
	Destination *queue = NULL;
	MessageCursor cursor;
	MessageRow *row;
	bool is_allowed = true;
	int64 moved = 0;

	message_cursor_open_expiring(&cursor, table_pair_get(&changes->tables, unlogged), *since,
								 changes->now);
	while ((row = message_cursor_next(&cursor)) != NULL)
	{
		Blocker blocker;

		/* The next call starts with the rows of this time, so this one must have got somewhere. */
		if (moved >= limit || ((moved > 0 || (progress->is_scout && row->expires_at > *since)) &&
							   clock_monotonic() >= until))
		{
			resume = Min(resume, row->expires_at);
			progress->has_more = true;
			break;
		}
		if (progress->is_scout)
		{
			leave_to_queue(row);
			continue;
		}

		/* During a restore, a message can be here before its queue's settings are. */
		if (queue == NULL || queue->id.key != row->queue)
		{
			/* So that the guard knows whose move it is if one fails. */
			change_flush(changes);
			queue = resolve_key(row->queue);
			is_allowed = queue == NULL || guard == NULL || guard(queue->id);
		}

		if (!is_allowed || row_is_inserted_by_other(row->row))
			resume = Min(resume, row->expires_at);
		if (queue != NULL && is_allowed && tend(changes, queue, row, &blocker) != ACTION_NONE)
			count_move(changes, &moved);
	}
	message_cursor_close(&cursor);
	*since = resume;
	return moved;
}

int64
maintenance_expire(ExpiryProgress *progress, int64 limit, ExpiryGuard guard)
{
	int64 moved = 0;
	Changes changes;

	progress->has_more = false;
	change_begin(&changes);
	for (int unlogged = 0; unlogged < 2; unlogged++)
		moved += expire_table(&changes, unlogged, progress, limit, guard);
	change_end(&changes);
	return moved;
}

void
maintenance_forget_roles(void)
{
	foreach_ptr (const Permission, permission, permission_read_all())
		if (rights_role_is_dropped(&permission->role))
			permission_change(permission->pattern, &permission->role, 0, RIGHT_ALL, false);
}

int64
maintenance_all(void)
{
	int64 moved;

	/* Whatever the worker is moving has then been committed. */
	lock_maintenance();

	moved = maintenance_expire(&EXPIRY_START, NO_LIMIT, NULL);
	foreach_ptr (const Destination, queue, destination_read_all())
	{
		Maintained result;

		CHECK_FOR_INTERRUPTS();
		if (queue->kind == KIND_TOPIC || !resolve_is_alive(queue))
			continue;
		result = maintenance_of_queue(queue, NO_LIMIT, MAINTAIN_MOVE | MAINTAIN_RETRY);
		moved += result.moved;
		if (result.became_ready)
			stats_apply(queue->id, &(QueueChange){.notify = true, .maintain_at = TIME_NEVER});
	}
	removal_clean_up();
	fold_all();
	dedupe_delete_expired(segment_clock(), NO_LIMIT);
	last_value_sweep(&(TimestampTz){TIME_PAST}, NO_LIMIT);
	history_trim_all();
	maintenance_forget_roles();
	body_sweep_all();

	lock_release_maintenance();
	return moved;
}
