/*
 * enqueue.c
 *	  Inserts message rows, many at a time, and lets hints and waiters know.
 *
 * Nothing checks the primary key, so every insert has to find a free position here.  A new message
 * has a new id.  But the copies of a published one share theirs, and can meet in one queue.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "lock/locks.h"
#include "queue/enqueue.h"
#include "queue/group.h"
#include "session/effects.h"
#include "session/transaction.h"
#include "shmem/hint.h"
#include "shmem/write_failure.h"

/* Large enough for all the copies of a published batch, which are neighbours in the index by id. */
#define ENQUEUE_ROWS 2048
#define ENQUEUE_BYTES (1024 * 1024)
#define FEW_ROWS 32

void
enqueue_start(Enqueuer *enqueuer, TablePair *tables)
{
	enqueuer->tables = tables;
	event_log_start(&enqueuer->events, tables->context);
	enqueuer->members = (Members){tables->context};
	for (int unlogged = 0; unlogged < 2; unlogged++)
		enqueuer->buffers[unlogged] = (EnqueueBuffer){0};
}

static bool
continues_run(const NewRow *last, const NewRow *next, TimestampTz now)
{
	return queue_id_equal(last->queue, next->queue) && last->position.rank == next->position.rank &&
		   position_compare(&last->position, &next->position) < 0 &&
		   (last->position.due == next->position.due || next->position.due <= now) &&
		   last->was_delivered == next->was_delivered && last->tenant == next->tenant;
}

static void
announce_run(const NewRow *first, int count, bool unlogged, TimestampTz now)
{
	Effects *effects = effects_of(first->queue);
	HintPlace place = {
		first->queue, first->tenant, unlogged, {first->position, first[count - 1].position}};

	for (const NewRow *row = first; row < first + count; row++)
		if (row->group != 0)
		{
			GroupPlace group = {row->queue, row->group, unlogged};

			group_hint_reopen(&group, row->position.id);
			if (row->was_delivered)
				group_hint_note_taken(&group, row->position.id);
		}
	hint_reopen(&place);
	if (first->was_delivered)
		hint_note_flight(&place, count, false);

	effects->change.added += count;
	effects_touch(effects, unlogged, &place.span);
	if (first->position.due <= now)
		effects->ready += count;
	else
		transaction_note_delay(first->position.due);
	if (first->position.due > now || first->was_delivered)
		effects_plan_maintenance(effects, first->position.due);
}

static void
announce(const NewRow *rows, int count, bool unlogged)
{
	TimestampTz now = segment_clock();
	int start = 0;

	for (int i = 1; i <= count; i++)
		if (i == count || !continues_run(&rows[i - 1], &rows[i], now))
		{
			announce_run(&rows[start], i - start, unlogged, now);
			start = i;
		}
}

void
enqueue_announce_restored(const MessageRow *message)
{
	NewRow row = {{message->queue, store_installation()},
				  message->position,
				  message->group,
				  message->tenant_key,
				  message->delivery.count > 0 || message->expires_at != TIME_NEVER};

	announce(&row, 1, message_is_unlogged(message));
}

void
enqueue_insert(Store *store, HeapTuple *tuples, int count)
{
	ErrorContextCallback context = {error_context_stack, write_failure_note, store->rel};

	error_context_stack = &context;
	store_insert(store, tuples, count);
	error_context_stack = context.previous;
	write_failure_clear(store->rel);
}

static void
flush_buffer(Enqueuer *enqueuer, bool unlogged)
{
	EnqueueBuffer *buffer = &enqueuer->buffers[unlogged];

	if (buffer->count == 0)
		return;
	enqueue_insert(table_pair_get(enqueuer->tables, unlogged), buffer->tuples, buffer->count);
	announce(buffer->rows, buffer->count, unlogged);
	pfree(buffer->tuples);
	pfree(buffer->rows);
	if (buffer->batch_context != NULL)
		MemoryContextDelete(buffer->batch_context);
	*buffer = (EnqueueBuffer){0};
}

/*
 * Gives the context for the next row.  Those of a batch get one large block: malloc() keeps that
 * for the next batch, where it would give a series of growing ones back to the kernel each time.
 */
static MemoryContext
make_room(EnqueueBuffer *buffer, MemoryContext context)
{
	if (buffer->count == 0)
	{
		buffer->tuples = MemoryContextAlloc(context, FEW_ROWS * sizeof(HeapTuple));
		buffer->rows = MemoryContextAlloc(context, FEW_ROWS * sizeof(NewRow));
	}
	else if (buffer->count == FEW_ROWS)
	{
		buffer->tuples = repalloc(buffer->tuples, ENQUEUE_ROWS * sizeof(HeapTuple));
		buffer->rows = repalloc(buffer->rows, ENQUEUE_ROWS * sizeof(NewRow));
		buffer->batch_context =
			AllocSetContextCreate(context, "jmsq rows", 0, ENQUEUE_BYTES, ENQUEUE_BYTES);
	}
	return buffer->count < FEW_ROWS ? context : buffer->batch_context;
}

/* Only logged rows can share a body. */
static HeapTuple
form_row(Enqueuer *enqueuer, bool unlogged, Message *message)
{
	bool shares_body = message->shares_body;
	Store *store = table_pair_get(enqueuer->tables, unlogged);
	MemoryContext caller;
	HeapTuple tuple;

	if (unlogged)
		message_fetch_body(message);
	message->shares_body &= !unlogged;
	caller =
		MemoryContextSwitchTo(make_room(&enqueuer->buffers[unlogged], enqueuer->tables->context));
	tuple = message_form(store, message);
	MemoryContextSwitchTo(caller);
	message->shares_body = shares_body;
	return tuple;
}

void
enqueue_add(Enqueuer *enqueuer, const Destination *queue, Message *message)
{
	bool unlogged = enqueue_is_unlogged(queue, message);
	EnqueueBuffer *buffer = &enqueuer->buffers[unlogged];
	HeapTuple tuple;

	message->queue = queue->id.key;
	tuple = form_row(enqueuer, unlogged, message);
	buffer->tuples[buffer->count] = tuple;
	buffer->rows[buffer->count++] = (NewRow){queue->id, message->position, message_group(message),
											 message->tenant_key, message->delivery.count > 0};
	buffer->bytes += tuple->t_len;
	if (message->barrier != 0)
		members_count_row(&enqueuer->members, message->barrier, unlogged, 1);
	if (buffer->count == ENQUEUE_ROWS || buffer->bytes >= ENQUEUE_BYTES)
		flush_buffer(enqueuer, unlogged);
}

/* A row that this transaction has deleted cannot outlive the one that takes its place. */
static bool
is_occupied(Store *store, const Destination *queue, const Position *position)
{
	MessageCursor cursor;
	MessageRow *row;
	bool occupied = false;

	message_cursor_open(&cursor, store, NULL, NULL);
	message_cursor_seek(&cursor, queue->id.key, position, position);
	while (!occupied && (row = message_cursor_next(&cursor)) != NULL)
		occupied = !(row->row->deleting && row_is_locked_by_me(row->row));
	message_cursor_close(&cursor);
	return occupied;
}

/* The id's lock keeps two transactions from finding the same position free. */
void
enqueue_again(Enqueuer *enqueuer, const Destination *queue, Message *message)
{
	Store *store = table_pair_get(enqueuer->tables, enqueue_is_unlogged(queue, message));

	enqueue_flush(enqueuer);
	lock_briefly(LOCK_MESSAGE_ID, message->position.id);
	while (is_occupied(store, queue, &message->position))
		message->position.due++;
	enqueue_add(enqueuer, queue, message);
	enqueue_flush(enqueuer);
	lock_release(LOCK_MESSAGE_ID, message->position.id);
}

void
enqueue_flush(Enqueuer *enqueuer)
{
	flush_buffer(enqueuer, false);
	flush_buffer(enqueuer, true);
	event_log_flush(&enqueuer->events);
}
