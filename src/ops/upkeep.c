/*
 * upkeep.c
 *	  What has to happen with time: expiry, dead letters, wake-ups, and clearing out.
 *
 * No receive depends on any of it.  Delivery state is in no index, so upkeep has a hint of its own
 * for each queue.  That hint forgets ready messages, and a transaction that locks or delays one
 * reopens it when it ends.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/duration.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "ops/body_sweep.h"
#include "ops/history_trim.h"
#include "ops/relocate.h"
#include "ops/take.h"
#include "ops/upkeep.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "session/rights.h"
#include "shmem/agenda.h"
#include "shmem/prepared.h"
#include "shmem/waiter.h"
#include "store/dedupe.h"
#include "store/locks.h"

/* A retry that is due sooner than this is not worth a new row, whose commit would delay it. */
#define MIN_REQUEUE_MS 20

#define RETRY_VISIT_MS 100
#define SLICE_MS 10

/* A row can reach the index a little after it has expired. */
#define EXPIRY_OVERLAP USECS_PER_SEC

typedef enum Chore
{
	CHORE_NONE,
	CHORE_EXPIRE,
	CHORE_DEAD_LETTER,
	CHORE_REPLACE, /* delete a message that has come back behind a later value */
	CHORE_REQUEUE  /* give a retry its new place, among the delayed messages */
} Chore;

static bool
is_worth_requeuing(const MessageRow *row, TimestampTz now)
{
	const Delivery *delivery = &row->delivery;

	return delivery->retry_at > duration_add(now, MIN_REQUEUE_MS) &&
		   delivery->retry_at < row->expires_at;
}

/* With no chore, the obstacle says when to look again; if it is none, the message is ready. */
static Chore
find_chore(Changes *changes, const Destination *queue, const MessageRow *row, Obstacle *obstacle)
{
	*obstacle = obstacle_until(TIME_NEVER);
	if (row->row->gone || state_is_busy(row, obstacle))
		return CHORE_NONE;

	switch (state_of(row, queue, changes->now, obstacle))
	{
		case STATE_EXPIRED:
			return CHORE_EXPIRE;
		case STATE_EXHAUSTED:
			return CHORE_DEAD_LETTER;
		case STATE_IN_FLIGHT:
			return CHORE_NONE;
		default:
			if (last_value_is_replaced(&changes->tables, queue, row))
				return CHORE_REPLACE;
			return is_worth_requeuing(row, changes->now) ? CHORE_REQUEUE : CHORE_NONE;
	}
}

/* Gives the chore that it did. */
static Chore
tend(Changes *changes, const Destination *queue, MessageRow *row, Obstacle *obstacle)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	Chore chore = find_chore(changes, queue, row, obstacle);

	if (chore == CHORE_NONE)
		return chore;
	claim_enter(&changes->claim, row);
	chore = find_chore(changes, queue, row, obstacle);
	if (chore == CHORE_NONE)
	{
		claim_leave(&changes->claim);
		return chore;
	}

	scratch = AllocSetContextCreate(caller, "jmsq upkeep", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	if (chore == CHORE_REQUEUE)
		relocate_retry(changes, queue, row);
	else if (chore == CHORE_REPLACE)
		change_delete(changes, queue, row, REASON_REPLACED, NULL);
	else
		relocate_bury(changes, queue, row,
					  chore == CHORE_EXPIRE ? DEATH_EXPIRED : DEATH_MAX_DELIVERIES,
					  relocate_last_failure(row));
	claim_leave(&changes->claim);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);

	*obstacle = obstacle_transaction(GetCurrentTransactionId(), false);
	return chore;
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
upkeep_watch_unusable(QueueId id)
{
	TimestampTz soon = duration_add(segment_clock(), RETRY_VISIT_MS);
	DestinationRows rows;

	if (id.installation != store_installation())
		return;
	rows = read_destination(id.key);
	if (rows.current == NULL)
	{
		if (TransactionIdIsValid(rows.creator) || TransactionIdIsValid(rows.changer))
			stats_plan_visit(id, soon);
	}
	else if (rows.current->kind != KIND_TOPIC && resolve_is_alive(rows.current) &&
			 (!rows.current->paused || TransactionIdIsValid(rows.changer)))
		agenda_plan(TASK_SWEEP, soon);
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
		agenda_plan(TASK_SWEEP, duration_add(segment_clock(), RETRY_VISIT_MS));
	return false;
}

Visit
upkeep_visit(const Destination *queue, int64 limit, int flags)
{
	ScanOptions options = {.purpose = SCAN_UPKEEP,
						   .lookahead_ms = flags & VISIT_RETRY ? 2 * RETRY_VISIT_MS : 0};
	Visit visit = {0};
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
		Obstacle obstacle;
		Chore done = CHORE_NONE;

		if (flags & VISIT_MOVE)
			done = tend(&changes, queue, row, &obstacle);
		else if (find_chore(&changes, queue, row, &obstacle) != CHORE_NONE)
			obstacle = obstacle_until(duration_add(changes.now, RETRY_VISIT_MS));

		visit.moved += done == CHORE_EXPIRE || done == CHORE_DEAD_LETTER;
		visit.has_written |= done != CHORE_NONE;
		if (obstacle_is_none(&obstacle))
			ready++;
		else
			scan_keep(scan, obstacle);
		if (done != CHORE_NONE)
			count_move(&changes, &moves);
	}
	if (row != NULL)
		scan_keep(scan, OBSTACLE_NONE);

	/* It may have been a prepared one, whose acks let the next messages of their groups go. */
	if (scan_saw_transaction_end(scan))
		flags |= VISIT_PROBE;
	next = scan_end(scan).next;
	prepared_settle();
	change_end(&changes);
	stats_plan_visit(queue->id, row != NULL ? TIME_PAST : next);

	if (queue->paused)
		upkeep_watch_unusable(queue->id);
	else if (limit_is_on(queue))
		ready = has_room(queue) ? PG_INT32_MAX : 0;
	else if ((flags & VISIT_PROBE) && take_is_possible(queue))
		ready = PG_INT32_MAX;
	visit.became_ready = ready > 0 && !queue->paused;
	if (visit.became_ready)
		waiter_wake(queue->id, ready);
	return visit;
}

/* A message in flight is left to the visit that follows its return. */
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

	message_cursor_open_expiring(&cursor, twins_get(&changes->tables, unlogged), *since,
								 changes->now);
	while ((row = message_cursor_next(&cursor)) != NULL)
	{
		Obstacle obstacle;

		/* The next call starts with the rows of this time, so this one must have got somewhere. */
		if (moved >= limit ||
			((moved > 0 || (progress->never_returns && row->expires_at > *since)) &&
			 clock_monotonic() >= until))
		{
			resume = Min(resume, row->expires_at);
			progress->has_more = true;
			break;
		}

		/* During a restore, a message can be here before its queue's settings are. */
		if (queue == NULL || queue->id.key != row->queue)
		{
			/* So that the guard knows whose move it is if one fails. */
			change_flush(changes);
			queue = resolve_key(row->queue);
			is_allowed = queue == NULL || guard == NULL || guard(queue->id);
		}

		if (!progress->never_returns && (!is_allowed || row_is_inserted_by_other(row->row)))
			resume = Min(resume, row->expires_at);
		if (queue != NULL && is_allowed && tend(changes, queue, row, &obstacle) != CHORE_NONE)
			count_move(changes, &moved);
	}
	message_cursor_close(&cursor);
	*since = resume;
	return moved;
}

int64
upkeep_expire(ExpiryProgress *progress, int64 limit, ExpiryGuard guard)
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
upkeep_forget_roles(void)
{
	ListCell *cell;

	foreach (cell, permission_read_all())
	{
		const Permission *permission = lfirst(cell);

		if (OidIsValid(permission->role) && !rights_role_exists(permission->role))
			permission_change(permission->pattern, permission->role, 0, RIGHT_ALL, false);
	}
}

int64
upkeep_all(void)
{
	int64 moved;
	ListCell *cell;

	/* Whatever the worker is moving has then been committed. */
	lock_maintenance();

	moved = upkeep_expire(&EXPIRY_START, NO_LIMIT, NULL);
	foreach (cell, destination_read_all())
	{
		const Destination *queue = lfirst(cell);
		Visit visit;

		CHECK_FOR_INTERRUPTS();
		if (queue->kind == KIND_TOPIC || !resolve_is_alive(queue))
			continue;
		visit = upkeep_visit(queue, NO_LIMIT, VISIT_MOVE | VISIT_RETRY);
		moved += visit.moved;
		if (visit.became_ready)
			stats_apply(queue->id, &(QueueChange){.notify = true, .visit_at = TIME_NEVER});
	}
	removal_clean_up();
	dedupe_delete_expired(segment_clock(), NO_LIMIT);
	history_trim_all();
	upkeep_forget_roles();
	body_sweep_all();

	lock_release_maintenance();
	return moved;
}
