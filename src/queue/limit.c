/*
 * limit.c
 *	  Whether a queue's limits, or a tenant's, let one more message go out.
 *
 * There are no slots to take and give back, so none can leak.  What is in flight is counted from
 * the rows, which is right after a restart, a killed connection or a prepared transaction alike.
 * A hint says where such rows can be and how many at most, so they are read only near the limit.
 *
 * LOCK_FLOW makes the count and the delivery one step.  Two things can change without it:
 *
 * - A delivery ends.  The count was then too high, never too low, and the commit wakes a waiter.
 * - A lapsed lease is extended.  The extender locks the row, which makes it count, and only then
 *	 takes the lock and counts.  A receive that counted before the row was locked has been counted
 *	 by then, and the extension fails if that makes one too many.
 */
#include "postgres.h"

#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "shmem/bucket.h"
#include "shmem/stats.h"
#include "tables/tenant_limit.h"

/* Counts the rows in flight among one or two sets. */
typedef struct Flight
{
	TablePair *tables;
	const Destination *queue;
	int count;
	ScanOptions sets[2];
} Flight;

static bool
is_in_flight(const MessageRow *message, const Destination *queue, TimestampTz now, Blocker *blocker)
{
	const Row *row = message->row;

	if (row->gone)
		return false;
	if (!TransactionIdIsValid(row->locker))
		return state_of(message, queue, now, blocker) == STATE_IN_FLIGHT;

	/* One that is only being moved or dropped takes no room, even if it has been out before. */
	if (row->deleting && state_shown(message, queue, now) != STATE_IN_FLIGHT)
		return false;
	*blocker = blocker_transaction(row->locker, true);
	return message->delivery.token != 0;
}

/* Weakens the blocker to one that clears when any of the counted deliveries ends. */
static int64
count_set(const Flight *flight, const ScanOptions *options, Blocker *blocker)
{
	int64 epoch = liveness_epoch();
	Scan *scan = scan_begin(flight->tables, flight->queue, options);
	MessageRow *message;
	int64 count = 0;

	while ((message = scan_next(scan)) != NULL)
	{
		Blocker own;

		if (!is_in_flight(message, flight->queue, options->now, &own))
			continue;
		scan_keep(scan, BLOCKER_NONE);
		*blocker = blocker_merge(blocker, &own, epoch);
		count++;
	}
	scan_end(scan);
	return count;
}

static Flight
queue_flight(TablePair *tables, const Destination *queue, TimestampTz now)
{
	return (Flight){tables, queue, 1, {{.purpose = SCAN_IN_FLIGHT, .now = now}}};
}

static Flight
tenant_flight(TablePair *tables, const Destination *queue, TenantKey tenant, TimestampTz now)
{
	Flight flight = queue_flight(tables, queue, now);

	flight.sets[0].is_for_tenant = true;
	flight.sets[1] = flight.sets[0];
	flight.sets[0].subset.tenant = tenant;
	flight.count += tenant == TENANT_NONE;
	return flight;
}

void
limit_prepare(TablePair *tables, const Destination *queue, TimestampTz now)
{
	Flight flight = queue_flight(tables, queue, now);
	Blocker unused = BLOCKER_NONE;

	if (scan_may_use_hints() && scan_most_in_flight(queue, flight.sets) >= UNCOUNTED_ROWS)
		count_set(&flight, flight.sets, &unused);
}

/* Are at least so many in flight? */
static bool
has_reached(const Flight *flight, int64 least, Blocker *blocker)
{
	int64 count = 0;

	for (int i = 0; i < flight->count; i++)
		count += scan_most_in_flight(flight->queue, &flight->sets[i]);
	if (count < least && count < UNCOUNTED_ROWS)
		return false;
	if (count >= UNCOUNTED_ROWS && flight->sets[0].is_for_tenant)
		limit_prepare(flight->tables, flight->queue, flight->sets[0].now);

	count = 0;
	*blocker = blocker_until(TIME_NEVER);
	for (int i = 0; i < flight->count; i++)
		count += count_set(flight, &flight->sets[i], blocker);
	return count >= least;
}

static TenantKey
tenant_of(const MessageRow *message)
{
	return Max(message->tenant_key, TENANT_NONE);
}

static TenantLimit
limits_of_tenant(const Destination *queue, const MessageRow *message)
{
	TenantLimit limit = {0, 0};

	if (queue->tenant_property != NULL)
		limit = tenant_limit_read(queue, tenant_of(message));
	if (limit.max_in_flight == LIMIT_OF_QUEUE)
		limit.max_in_flight = queue->tenant_max_in_flight;
	if (limit.rate == LIMIT_OF_QUEUE)
		limit.rate = queue->tenant_rate;
	return limit;
}

/* "own" is 1 if the message itself is among those in flight. */
static Limited
check_flight(TablePair *tables, const Destination *queue, const MessageRow *message,
			 int32 tenants_most, int own, TimestampTz now)
{
	Flight flight = queue_flight(tables, queue, now);
	Blocker blocker;

	if (queue->max_in_flight > 0 &&
		has_reached(&flight, (int64) queue->max_in_flight + own, &blocker))
		return (Limited){LIMIT_IN_FLIGHT, queue->max_in_flight, blocker};
	if (tenants_most == 0)
		return (Limited){LIMIT_NONE};

	hint_note_tenant_limit(queue->id, message->position.rank);
	flight = tenant_flight(tables, queue, tenant_of(message), now);
	if (!has_reached(&flight, (int64) tenants_most + own, &blocker))
		return (Limited){LIMIT_NONE};

	/* Nobody tells when the delivery of an untagged message ends. */
	return (Limited){LIMIT_TENANT_IN_FLIGHT, tenants_most,
					 tenant_of(message) == TENANT_NONE ? BLOCKER_NONE : blocker};
}

static Bucket
bucket_of(const Destination *queue, TenantKey tenant, int32 rate)
{
	return (Bucket){queue->id, tenant, rate, queue->rate_period_ms};
}

/* Only the queue's maintenance can wake the waiters when the time has come. */
static Limited
check_bucket(LimitKind kind, Bucket bucket)
{
	bool is_crowded_out;
	int64 wait = bucket.rate > 0 ? bucket_wait(&bucket, &is_crowded_out) : 0;
	TimestampTz until;

	if (wait == 0)
		return (Limited){LIMIT_NONE};
	until = Min(segment_clock() + wait, END_TIMESTAMP - 1);
	stats_plan_maintenance(bucket.queue, until);
	return (Limited){kind, bucket.rate, blocker_until(until), is_crowded_out};
}

Limited
limit_check(TablePair *tables, const Destination *queue, const MessageRow *message, TimestampTz now)
{
	Limited limited = check_bucket(LIMIT_RATE, bucket_of(queue, TENANT_UNTAGGED, queue->rate));
	TenantLimit tenants;

	if (limited.kind != LIMIT_NONE)
		return limited;
	tenants = limits_of_tenant(queue, message);
	limited = check_flight(tables, queue, message, tenants.max_in_flight, 0, now);
	if (limited.kind != LIMIT_NONE)
		return limited;
	return check_bucket(LIMIT_TENANT_RATE, bucket_of(queue, tenant_of(message), tenants.rate));
}

/* The check that follows plans that for listeners, who may not ask again by themselves. */
static void
spend(LimitKind kind, Bucket bucket)
{
	if (bucket.rate == 0)
		return;
	bucket_spend(&bucket);
	check_bucket(kind, bucket);
}

void
limit_spend(const Destination *queue, const MessageRow *message)
{
	if (!limit_is_on_rate(queue))
		return;
	spend(LIMIT_RATE, bucket_of(queue, TENANT_UNTAGGED, queue->rate));
	spend(LIMIT_TENANT_RATE,
		  bucket_of(queue, tenant_of(message), limits_of_tenant(queue, message).rate));
}

bool
limit_is_passed(TablePair *tables, const Destination *queue, const MessageRow *message,
				TimestampTz now)
{
	int32 tenants_most = limits_of_tenant(queue, message).max_in_flight;

	return check_flight(tables, queue, message, tenants_most, 1, now).kind != LIMIT_NONE;
}
