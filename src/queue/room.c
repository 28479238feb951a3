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
 *
 * A restart or an eviction loses the bookings, while their transactions may go on.  So the first
 * count takes in the uncommitted rows too.  Later ones take in those whose ids are no higher than
 * any that the last one found, and soon there are none.  The count misses rows that were booked
 * and not yet inserted, so a sender that finds its booking lost by then books again.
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

/* Gives how many rows have expired.  They take no room, but stay in the length until they go. */
static int64
recount(TablePair *tables, const Destination *queue, Growth own)
{
	TimestampTz now = segment_clock();
	QueueFacts facts = stats_facts(queue->id);
	Length length;

	if (!may_count(&facts, own.net, now))
		return 0;
	length = count_length(tables, queue, facts.last_unbooked_id, own.booked > 0, now);
	stats_set_length(queue->id, length.rows - own.net + length.uncommitted,
					 length.last_uncommitted_id, &facts);
	return length.expired;
}

int64
room_book(Enqueuer *enqueuer, const Destination *queue, int64 count)
{
	Booking *booking;
	Growth own;
	int64 rows;

	enqueue_flush(enqueuer);
	prepared_settle();
	booking = &effects_of(queue->id)->change.booked;
	own = effects_growth(queue->id);
	rows = own.net + count - own.booked;
	if (stats_book_room(queue->id, rows, queue->max_length, booking))
		return rows;
	do
	{
		int64 expired = recount(enqueuer->tables, queue, own);

		if (stats_book_room(queue->id, rows,
							Min(queue->max_length, PG_INT64_MAX - expired) + expired, booking))
			return rows;
	} while (stats_facts(queue->id).measured_at == 0);

	ereport(ERROR, errcode(ERRCODE_JMSQ_QUEUE_FULL),
			errmsg("%s \"%s\" is full: its max_length is %lld", destination_kind_name(queue->kind),
				   queue->name, (long long) queue->max_length),
			errhint("Try again when consumers have caught up, or raise max_length with "
					"jmsq.configure."));
}

void
room_confirm(Enqueuer *enqueuer, const Destination *queue, int64 booked)
{
	Booking *booking = &effects_of(queue->id)->change.booked;

	enqueue_flush(enqueuer);
	if (booking->ledger == stats_facts(queue->id).ledger)
		return;
	booking->rows -= booked;
	room_book(enqueuer, queue, 0);
}
