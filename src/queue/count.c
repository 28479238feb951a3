/*
 * count.c
 *	  Counts a queue's messages.
 *
 * Most of a long backlog has never been delivered, and the state of such a message follows from its
 * due time.  Shared memory remembers where that part begins, so it is counted from the index alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
#include "queue/count.h"
#include "queue/state.h"
#include "shmem/stats.h"

/* With more expired rows than this in a table, it is not worth finding out whose they are. */
#define MAX_EXPIRED_ROWS 64

typedef struct Counting
{
	const Destination *queue;
	TimestampTz now;
	Position used_until;
	QueueCounts counts;
} Counting;

static void
count_in_flight(QueueCounts *counts, const Delivery *delivery)
{
	counts->in_flight++;
	if (delivery->received_at < counts->held_since)
	{
		counts->held_since = delivery->received_at;
		counts->oldest_holder_pid = delivery->holder_pid;
	}
}

static void
count_message(void *argument, TimestampTz due, const MessageRow *message)
{
	Counting *counting = argument;
	QueueCounts *counts = &counting->counts;
	MessageState state = due > counting->now ? STATE_DELAYED : STATE_READY;

	if (message != NULL)
	{
		if (message->delivery.count > 0)
			counting->used_until = position_due_later(counting->used_until, message->position);
		if (!message->row->visible)
			return;
		state = state_shown(message, counting->queue, counting->now);
		due = Max(due, message->delivery.retry_at);
		if (state == STATE_IN_FLIGHT)
			count_in_flight(counts, &message->delivery);
	}
	counts->delayed += state == STATE_DELAYED;
	if (state == STATE_READY)
	{
		counts->ready++;
		counts->ready_since = Min(counts->ready_since, due);
	}
}

static bool
may_have_expired(Store *store, QueueKey queue, TimestampTz now)
{
	MessageCursor cursor;
	Cursor *entries = &cursor.cursor;
	bool found = false;

	message_cursor_open_expiring(&cursor, store, TIME_PAST, now);
	while (!found && cursor_next_entry(entries))
	{
		Row *row = cursor_fetch(entries);

		if (row != NULL)
			message_peek(&cursor.current, row);
		found =
			entries->fetched > MAX_EXPIRED_ROWS || (row != NULL && cursor.current.queue == queue);
	}
	message_cursor_close(&cursor);
	return found;
}

QueueCounts
count_messages(const Destination *queue, Snapshot snapshot, TimestampTz now)
{
	Counting counting = {
		queue, now, position_rank_start(0), {.ready_since = TIME_NEVER, .held_since = TIME_NEVER}};
	Twins tables = twins_open(STORE_MESSAGE, AccessShareLock);
	QueueFacts facts = stats_facts(queue->id);

	/* A standby's shared memory hears nothing of deliveries. */
	bool uses_facts = settings.use_hints && !RecoveryInProgress();

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_MESSAGE, unlogged); unlogged++)
	{
		Store *store = twins_get(&tables, unlogged);
		bool skips =
			uses_facts && facts.is_use_known && !may_have_expired(store, queue->id.key, now);

		message_visit_queue(store, queue->id.key, skips ? facts.used_until : position_rank_end(0),
							snapshot, count_message, &counting);
	}
	twins_close(&tables);

	if (uses_facts)
		stats_note_all_use(queue->id, facts.epoch, counting.used_until);
	return counting.counts;
}

typedef struct Measuring
{
	const Destination *queue;
	TimestampTz now;
	Length length;
} Measuring;

static void
count_row(void *argument, TimestampTz due, const MessageRow *message)
{
	Measuring *measuring = argument;

	if (message != NULL && !message->row->visible)
		return;
	measuring->length.rows++;
	measuring->length.expired +=
		message != NULL && state_shown(message, measuring->queue, measuring->now) == STATE_EXPIRED;
}

Length
count_length(Twins *tables, const Destination *queue, TimestampTz now)
{
	Measuring measuring = {queue, now};
	Snapshot snapshot;

	/* With no snapshot, a message that gets a new row meanwhile could count twice. */
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		Store *store = twins_get(tables, unlogged);
		bool skips = !may_have_expired(store, queue->id.key, now);

		message_visit_queue(store, queue->id.key,
							skips ? position_rank_start(0) : position_rank_end(0), snapshot,
							count_row, &measuring);
	}
	UnregisterSnapshot(snapshot);
	return measuring.length;
}
