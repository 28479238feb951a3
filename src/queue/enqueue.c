/*
 * enqueue.c
 *	  Inserts message rows, many at a time, and lets hints and waiters know.
 */
#include "postgres.h"

#include "base/errors.h"
#include "queue/count.h"
#include "queue/enqueue.h"
#include "session/effects.h"
#include "session/transaction.h"
#include "shmem/group_hint.h"
#include "shmem/hint.h"

#define ENQUEUE_BYTES (256 * 1024)

/* Before a send is refused, the length is counted anew if that is cheap or was long ago. */
#define CHEAP_COUNT_ROWS 1000
#define RECOUNT_INTERVAL USECS_PER_SEC

void
enqueue_start(Enqueuer *enqueuer, Twins *tables)
{
	enqueuer->tables = tables;
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		enqueuer->buffers[unlogged].count = 0;
		enqueuer->buffers[unlogged].bytes = 0;
	}
}

static bool
continues_run(const Arrival *last, const Arrival *next, TimestampTz now)
{
	return queue_id_equal(last->queue, next->queue) && last->position.rank == next->position.rank &&
		   position_compare(&last->position, &next->position) < 0 &&
		   (last->position.due == next->position.due || next->position.due <= now) &&
		   last->has_history == next->has_history;
}

static void
announce_run(const Arrival *first, int count, bool unlogged, TimestampTz now)
{
	Effects *effects = effects_of(first->queue);
	Span span = {first->position, first[count - 1].position};

	for (const Arrival *arrival = first; arrival < first + count; arrival++)
		if (arrival->group != 0)
			group_hint_reopen(arrival->queue, arrival->group, unlogged, arrival->position.id);
	hint_reopen(first->queue, unlogged, &span);

	if (first->has_history)
		stats_note_used(first->queue, span.last);

	effects->change.added += count;
	effects_touch(effects, unlogged, &span);
	if (first->position.due <= now)
		effects->ready += count;
	else
		transaction_note_delay(first->position.due);
	if (first->position.due > now || first->has_history)
		effects_plan_visit(effects, first->position.due);
}

void
enqueue_announce(const Arrival *arrivals, int count, bool unlogged)
{
	TimestampTz now = segment_clock();
	int start = 0;

	for (int i = 1; i <= count; i++)
		if (i == count || !continues_run(&arrivals[i - 1], &arrivals[i], now))
		{
			announce_run(&arrivals[start], i - start, unlogged, now);
			start = i;
		}
}

static void
flush_buffer(Enqueuer *enqueuer, bool unlogged)
{
	EnqueueBuffer *buffer = &enqueuer->buffers[unlogged];

	if (buffer->count == 0)
		return;
	store_insert(twins_get(enqueuer->tables, unlogged), buffer->tuples, buffer->count);
	enqueue_announce(buffer->arrivals, buffer->count, unlogged);
	buffer->count = 0;
	buffer->bytes = 0;
}

void
enqueue_add(Enqueuer *enqueuer, const Destination *queue, Message *message)
{
	bool unlogged = enqueue_is_unlogged(queue, message);
	EnqueueBuffer *buffer = &enqueuer->buffers[unlogged];
	MemoryContext caller = MemoryContextSwitchTo(enqueuer->tables->context);
	HeapTuple tuple;

	message->queue = queue->id.key;
	tuple = message_form(twins_get(enqueuer->tables, unlogged), message);
	MemoryContextSwitchTo(caller);

	buffer->tuples[buffer->count] = tuple;
	buffer->arrivals[buffer->count++] = (Arrival){
		queue->id, message->position, message_group(message), message->delivery.count > 0};
	buffer->bytes += tuple->t_len;
	if (buffer->count == ENQUEUE_ROWS || buffer->bytes >= ENQUEUE_BYTES)
		flush_buffer(enqueuer, unlogged);
}

void
enqueue_flush(Enqueuer *enqueuer)
{
	flush_buffer(enqueuer, false);
	flush_buffer(enqueuer, true);
}

/* Commits keep an estimate in shared memory up to date, so most sends need not count. */
void
enqueue_check_room(Enqueuer *enqueuer, const Destination *queue, int64 count)
{
	TimestampTz now;
	QueueFacts facts;
	int64 own;

	if (queue->max_length == 0)
		return;
	enqueue_flush(enqueuer);
	now = segment_clock();
	facts = stats_facts(queue->id);
	own = effects_net_growth(queue->id);

	if (facts.measured_at == 0 ||
		(facts.length + own + count > queue->max_length &&
		 (facts.length + own <= CHEAP_COUNT_ROWS || now - facts.measured_at > RECOUNT_INTERVAL)))
	{
		Length length = count_length(enqueuer->tables, queue, now);

		/* Expired rows take no room, but stay in the estimate, which falls when they go. */
		stats_set_length(queue->id, length.rows - own, now);
		facts.length = length.rows - length.expired - own;
	}
	if (facts.length + own + count > queue->max_length)
		ereport(ERROR, errcode(ERRCODE_JMSQ_QUEUE_FULL),
				errmsg("%s \"%s\" is full: its max_length is %lld",
					   destination_kind_name(queue->kind), queue->name,
					   (long long) queue->max_length),
				errhint("Try again when consumers have caught up, or raise max_length with "
						"jmsq.configure."));
}
