/*
 * stats.c
 *	  Each queue's counters, and the work that it has waiting for the worker.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/pool.h"
#include "shmem/worker_state.h"

/* A queue is busy while it makes this many deliveries within such a time. */
#define BUSY_DELIVERIES 32
#define BUSY_WINDOW_USECS 16000

/* A batch counts as one. */
static void
note_delivery(QueueEntry *queue, TimestampTz now)
{
	if (now - queue->window_start > BUSY_WINDOW_USECS ||
		queue->window_deliveries == BUSY_DELIVERIES)
	{
		queue->window_start = now;
		queue->window_deliveries = 0;
	}
	if (++queue->window_deliveries == BUSY_DELIVERIES)
		queue->busy_until = now + BUSY_WINDOW_USECS;
}

/* Of more than can be remembered, the proportion is kept. */
static void
note_outcomes(Outcomes *recent, int64 acknowledged, int64 failed)
{
	int64 all = acknowledged + failed;
	int count = (int) Min(all, RECENT_OUTCOMES);
	int failures = (int) (all > count ? failed * count / all : failed);

	recent->bits = (recent->bits << count | ((1U << failures) - 1)) & ((1U << RECENT_OUTCOMES) - 1);
	recent->count = Min(recent->count + count, RECENT_OUTCOMES);
}

bool
stats_is_busy(QueueId id)
{
	TimestampTz now = segment_clock();
	Pool *pool = pool_lock(id);
	bool is_busy = pool_enter_queue(pool, id)->busy_until > now;

	pool_unlock(pool);
	return is_busy;
}

static void
note_growth(QueueFacts *facts, const QueueChange *change)
{
	int64 growth = change->added - change->removed;

	if (growth > 0 || change->committing_at > facts->measured_at)
		facts->length += growth;
	facts->added += Max(growth, 0);
	if (change->booked.ledger == facts->ledger)
		facts->booked -= change->booked.rows - change->booked.lost;
}

void
stats_apply(QueueId id, const QueueChange *change)
{
	TimestampTz delivered_at = change->counters[COUNTER_DELIVERED] > 0 ? segment_clock() : 0;
	TimestampTz failed_at = change->deliveries.failed > 0 ? segment_clock() : 0;
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_enter_queue(pool, id);
	bool *to_notify = &pool->to_notify[queue - pool->queues];
	bool urgent = change->notify && queue->found_empty;
	bool notify = urgent || (change->notify && !*to_notify);
	bool is_sooner = change->maintain_at < queue->maintain_at;

	for (int i = 0; i < COUNTER_COUNT; i++)
		queue->facts.counters[i] += change->counters[i];
	stats_add_deliveries(&queue->facts.deliveries, &change->deliveries);
	note_outcomes(&queue->facts.recent, change->counters[COUNTER_ACKNOWLEDGED],
				  change->deliveries.failed);
	queue->facts.recent.failed_at = Max(queue->facts.recent.failed_at, failed_at);
	queue->facts.delivered_at = Max(queue->facts.delivered_at, delivered_at);
	if (delivered_at != 0)
		note_delivery(queue, delivered_at);
	note_growth(&queue->facts, change);
	queue->removed += change->removed;
	if (notify)
	{
		*to_notify = true;
		queue->found_empty = false;
	}
	if (is_sooner)
		queue->maintain_at = change->maintain_at;
	pool_unlock(pool);

	if (notify)
		worker_state_plan_notification(1U << pool->number, urgent);
	if (is_sooner)
		worker_state_plan(TASK_MAINTAIN, change->maintain_at);
}

void
stats_plan_maintenance(QueueId id, TimestampTz time)
{
	QueueChange change = {.maintain_at = time};

	stats_apply(id, &change);
}

void
stats_note_miscased(QueueId id, int64 selector_tag)
{
	Pool *pool = pool_lock(id);

	pool_enter_queue(pool, id)->facts.miscased_selector = selector_tag;
	pool_unlock(pool);
}

void
stats_forget(QueueId id)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_find_queue(pool, id);

	if (queue != NULL)
		pool_remove_owner(pool, &queue->owner);
	pool_unlock(pool);
}

void
stats_note_empty(QueueId id)
{
	Pool *pool = pool_lock(id);

	pool_enter_queue(pool, id)->found_empty = true;
	pool_unlock(pool);
}

void
stats_note_all_use(QueueId id, uint64 epoch, Position used_until)
{
	Pool *pool = pool_lock(id);
	QueueFacts *facts = &pool_enter_queue(pool, id)->facts;

	facts->used_until = position_due_later(facts->used_until, used_until);
	facts->is_use_known |= facts->epoch == epoch;
	pool_unlock(pool);
}

QueueFacts
stats_facts(QueueId id)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_find_queue(pool, id);
	QueueFacts facts = {0};

	if (queue != NULL)
		facts = queue->facts;
	pool_unlock(pool);
	return facts;
}

void
stats_note_new_queue(QueueId id)
{
	Pool *pool = pool_lock(id);
	QueueEntry *queue = pool_enter_queue(pool, id);

	queue->facts.is_use_known = true;
	if (queue->last_taken_id == PG_INT64_MAX)
		queue->last_taken_id = 0;
	pool_unlock(pool);
}

bool
stats_book_room(QueueId id, int64 rows, int64 bound, Booking *booking)
{
	Pool *pool = pool_lock(id);
	QueueFacts *facts = &pool_enter_queue(pool, id)->facts;
	bool has_room = facts->measured_at != 0 && facts->length + facts->booked + rows <= bound;

	if (has_room && rows > 0)
	{
		facts->booked += rows;
		stats_add_booking(booking, (Booking){.rows = rows, .ledger = facts->ledger});
	}
	pool_unlock(pool);
	return has_room;
}

/* A count that went by another ledger or last_unbooked_id has missed rows, or has some twice. */
void
stats_set_length(QueueId id, int64 length, int64 last_unbooked_id, const QueueFacts *before)
{
	Pool *pool = pool_lock(id);
	QueueFacts *facts = &pool_enter_queue(pool, id)->facts;

	if (facts->ledger == before->ledger && facts->last_unbooked_id == before->last_unbooked_id)
	{
		facts->length = length + Max(facts->added - before->added, 0);
		facts->last_unbooked_id = last_unbooked_id;
		facts->measured_at = segment_clock();
	}
	pool_unlock(pool);
}

void
stats_doubt_length(QueueId id)
{
	Pool *pool = pool_lock(id);
	QueueFacts *facts = &pool_enter_queue(pool, id)->facts;

	facts->measured_at = 0;
	facts->last_unbooked_id = PG_INT64_MAX;
	pool_unlock(pool);
}

static List *
append_id(List *ids, const QueueEntry *queue)
{
	QueueId *id = palloc(sizeof(QueueId));

	*id = queue->owner.id.queue;
	return lappend(ids, id);
}

List *
stats_take_notifications(uint32 pools)
{
	List *ids = NIL;

	for (int number = 0; number < POOL_COUNT; number++)
	{
		Pool *pool;
		bool *end;

		if ((pools & 1U << number) == 0)
			continue;
		pool = pool_lock_number(number);
		end = pool->to_notify + pool->header->owners.touched + 1;
		for (bool *flag = pool->to_notify; (flag = memchr(flag, true, end - flag)) != NULL; flag++)
		{
			const QueueEntry *queue = &pool->queues[flag - pool->to_notify];

			if (queue->owner.database == MyDatabaseId)
			{
				ids = append_id(ids, queue);
				*flag = false;
			}
		}
		pool_unlock(pool);
	}
	return ids;
}

List *
stats_take_due_queues(TimestampTz now)
{
	List *ids = NIL;
	TimestampTz next = TIME_NEVER;

	for (int number = 0; number < POOL_COUNT; number++)
	{
		Pool *pool = pool_lock_number(number);

		for (Link link = 1; link <= pool->header->owners.touched; link++)
		{
			QueueEntry *queue = &pool->queues[link];

			if (queue->owner.database != MyDatabaseId)
				continue;
			if (queue->maintain_at <= now)
			{
				ids = append_id(ids, queue);
				queue->maintain_at = TIME_NEVER;
			}
			next = Min(next, queue->maintain_at);
		}
		pool_unlock(pool);
	}
	worker_state_plan(TASK_MAINTAIN, next);
	return ids;
}
