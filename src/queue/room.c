/*
 * room.c
 *	  Keeps a queue within its max_length.
 *
 * Shared memory has two numbers for a queue: its length, which commits keep up to date, and the
 * room that open transactions have booked.  A sender compares their sum and books in one step, so
 * senders that overlap cannot pass the bound together, and none waits for another's commit.
 *
 * The length is counted when it is not known, and before a refusal.  A commit that races with a
 * count may or may not be in it, so its rows are added again and its deletes are not subtracted.
 * The length is therefore never too low.
 */
#include "postgres.h"

#include "base/errors.h"
#include "queue/count.h"
#include "queue/room.h"
#include "session/effects.h"
#include "shmem/prepared.h"
#include "shmem/segment.h"

/* A longer queue is counted only so often. */
#define CHEAP_COUNT_ROWS 1000
#define RECOUNT_INTERVAL USECS_PER_SEC
#define RECOUNT_USECS_PER_ROW 10

static bool
may_count(const QueueFacts *facts, int64 own, TimestampTz now)
{
	return facts->measured_at == 0 || facts->length + own <= CHEAP_COUNT_ROWS ||
		   now - facts->measured_at > Max(RECOUNT_INTERVAL, facts->length * RECOUNT_USECS_PER_ROW);
}

static bool
try_to_book(const Destination *queue, int64 count, int64 expired)
{
	Growth own = effects_growth(queue->id);
	Effects *effects = effects_of(queue->id);
	int64 unbooked = own.net + count - own.booked;

	if (!stats_book_room(queue->id, Max(unbooked, 0), unbooked - expired, queue->max_length))
		return false;
	effects->change.booked += Max(unbooked, 0);
	return true;
}

void
room_book(Enqueuer *enqueuer, const Destination *queue, int64 count)
{
	TimestampTz now;
	QueueFacts facts;
	int64 own;

	if (queue->max_length == 0)
		return;
	enqueue_flush(enqueuer);
	prepared_settle();
	if (try_to_book(queue, count, 0))
		return;

	now = segment_clock();
	facts = stats_facts(queue->id);
	own = effects_growth(queue->id).net;
	if (may_count(&facts, own, now))
	{
		Length length = count_length(enqueuer->tables, queue, now);

		/* Expired rows take no room, but stay in the length, which falls when they go. */
		stats_set_length(queue->id, length.rows - own, &facts);
		if (try_to_book(queue, count, length.expired))
			return;
	}
	ereport(ERROR, errcode(ERRCODE_JMSQ_QUEUE_FULL),
			errmsg("%s \"%s\" is full: its max_length is %lld", destination_kind_name(queue->kind),
				   queue->name, (long long) queue->max_length),
			errhint("Try again when consumers have caught up, or raise max_length with "
					"jmsq.configure."));
}
