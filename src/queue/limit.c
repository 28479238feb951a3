/*
 * limit.c
 *	  Whether a queue's limits, or a tenant's, let one more message go out.
 *
 * There are no slots to take and give back, so none can leak.  What is in flight is counted from
 * the rows, which is right after a restart, a killed connection or a prepared transaction alike.
 *
 * A hint keeps that count range by range.  A range's number is exact until its blocker clears, as
 * when a lease lapses or a holder or a transaction ends, or until a row in it is reopened, which
 * whoever begins, changes or ends a hold does.  Only such ranges are read again, and only near the
 * limit: until then, their old numbers plus the deliveries since are an upper bound.  A large batch
 * counts its own rows, so as not to leave that to whichever receive comes next.
 *
 * LOCK_FLOW makes the count and the delivery one step.  Three things can change without it:
 *
 * - A delivery ends.  The count was then too high, never too low, and the commit wakes a waiter.
 * - A lapsed lease is extended.  The extender locks the row, which makes it count, and only then
 *	 takes the lock and counts.  A receive that counted before the row was locked has been counted
 *	 by then, and the extension fails if that makes one too many.
 * - A tenant's settings change.  The writer reopens the tenant's turn once its row is written, and
 *	 a receive reads that row after it has checked the turns out.  So either the reopening outlasts
 *	 that receive, or the receive sees the change, and holds the tenant back only until it ends.
 */
#include "postgres.h"

#include "access/xact.h"

#include "lock/locks.h"
#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "session/pending.h"
#include "shmem/stats.h"
#include "tables/tenant_limit.h"

/* A batch of at least this size may read so many rows for each of its own to count them. */
#define COUNTED_BATCH 256
#define ROWS_PER_DELIVERY 64

/* Counts the rows in flight among one or two sets. */
typedef struct Flight
{
	TablePair *tables;
	const Destination *queue;
	int count;
	ScanOptions sets[2];
} Flight;

/*
 * A hold that this transaction has yet to write outlasts the commit, so the row need not be read
 * again then.  No rollback can undo the hold without ending the current subtransaction.
 */
static bool
has_pending_hold(MessageRow message, const Destination *queue, TimestampTz now, Blocker *blocker)
{
	TransactionId current = GetCurrentTransactionIdIfAny();

	if (!row_is_locked_by_me(message.row) || message.row->deleting ||
		!TransactionIdIsValid(current))
		return false;
	pending_apply(&message);
	if (state_of(&message, queue, now, blocker) != STATE_IN_FLIGHT)
		return false;
	blocker->xid = current;
	return true;
}

static bool
is_in_flight(const MessageRow *message, const Destination *queue, TimestampTz now, Blocker *blocker)
{
	const Row *row = message->row;

	if (row->gone)
		return false;
	if (!TransactionIdIsValid(row->locker))
	{
		MessageState state = state_of(message, queue, now, blocker);

		blocker->xid = row->inserter;
		return state == STATE_IN_FLIGHT;
	}

	/* One that is only being moved or dropped takes no room, even if it has been out before. */
	if (row->deleting && state_shown(message, queue, now) != STATE_IN_FLIGHT)
		return false;
	if (!has_pending_hold(*message, queue, now, blocker))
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
	ScanResult result;
	Blocker own;

	while ((message = scan_next(scan)) != NULL)
		if (is_in_flight(message, flight->queue, options->now, &own))
			scan_keep(scan, own);
	result = scan_end(scan);
	*blocker = blocker_merge(blocker, &result.blocker, epoch);
	return result.waiting;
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

static void
count_if_unknown(TablePair *tables, const Destination *queue, TimestampTz now)
{
	Flight flight = queue_flight(tables, queue, now);
	Blocker unused = BLOCKER_NONE;

	if (scan_may_use_hints() && scan_most_in_flight(queue, flight.sets) >= UNCOUNTED_ROWS)
		count_set(&flight, flight.sets, &unused);
}

void
limit_prepare(const Destination *queue)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);

	count_if_unknown(&tables, queue, segment_clock());
	table_pair_close(&tables);
}

static int64
most_in_flight(const Flight *flight)
{
	int64 most = 0;

	for (int i = 0; i < flight->count; i++)
		most += scan_most_in_flight(flight->queue, &flight->sets[i]);
	return most;
}

/* Are at least so many in flight? */
static bool
has_reached(const Flight *flight, int64 least, Blocker *blocker)
{
	int64 count = most_in_flight(flight);

	if (count < least && count < UNCOUNTED_ROWS)
		return false;
	if (count >= UNCOUNTED_ROWS && flight->sets[0].is_for_tenant)
		count_if_unknown(flight->tables, flight->queue, flight->sets[0].now);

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

/* With "reads", also those that the tenant has of its own. */
static TenantLimit
limits_of_tenant(const Destination *queue, const MessageRow *message, bool reads)
{
	TenantLimit limit = TENANT_LIMIT_NONE;

	if (queue->tenant_property == NULL)
		return (TenantLimit){0};
	if (reads)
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

	flight = tenant_flight(tables, queue, tenant_of(message), now);
	if (tenants_most > 0 && has_reached(&flight, (int64) tenants_most + own, &blocker))
		return (Limited){LIMIT_TENANT_IN_FLIGHT, tenants_most, blocker};
	return (Limited){LIMIT_NONE};
}

/* Only the queue's maintenance can wake the waiters when the time has come. */
static Limited
check_rate(const Limiter *limiter, const Rate *rate)
{
	int64 wait = rate_wait(rate, limiter->steady_now);
	TimestampTz until = Min(limiter->now + wait, END_TIMESTAMP - 1);

	if (wait == 0)
		return (Limited){LIMIT_NONE};
	stats_plan_maintenance(limiter->queue->id, until);
	return (Limited){rate->tenant == TENANT_UNTAGGED ? LIMIT_RATE : LIMIT_TENANT_RATE, rate->limit,
					 blocker_until(until)};
}

static void
note_tenant(Limiter *limiter, TenantKey tenant)
{
	for (int i = 0; i < limiter->tenant_count; i++)
		if (limiter->tenants[i] == tenant)
			return;
	if (limiter->tenant_count < lengthof(limiter->tenants))
		limiter->tenants[limiter->tenant_count++] = tenant;
}

static Limited
check_all(Limiter *limiter, const MessageRow *message, const TenantLimit *tenants)
{
	const Destination *queue = limiter->queue;
	Limited limited;

	limiter->tenant_rate.limit = 0;
	if (tenants->paused)
		return (Limited){LIMIT_TENANT_PAUSED, 0, blocker_until(TIME_NEVER)};

	if (queue->rate > 0 && limiter->queue_rate.limit == 0)
		rate_read(&limiter->queue_rate, table_pair_get(&limiter->windows, queue->transient), queue,
				  TENANT_UNTAGGED, queue->rate);
	limited = check_rate(limiter, &limiter->queue_rate);
	if (limited.kind == LIMIT_NONE)
		limited =
			check_flight(limiter->tables, queue, message, tenants->max_in_flight, 0, limiter->now);
	if (limited.kind == LIMIT_NONE && tenants->max_in_flight > 0)
		note_tenant(limiter, tenant_of(message));
	if (limited.kind != LIMIT_NONE || tenants->rate == 0)
		return limited;

	rate_read(&limiter->tenant_rate, table_pair_get(&limiter->windows, queue->transient), queue,
			  tenant_of(message), tenants->rate);
	return check_rate(limiter, &limiter->tenant_rate);
}

Limited
limit_ask(Limiter *limiter, const MessageRow *message)
{
	const Destination *queue = limiter->queue;
	int64 epoch = liveness_epoch();
	TenantLimit tenants;
	Limited limited;

	if (queue->tenant_property != NULL)
		hint_note_tenant_limit(queue->id, message->position.rank);
	tenants = limits_of_tenant(queue, message, queue->has_tenant_limits);
	limited = check_all(limiter, message, &tenants);

	/* A blocker outlasts this copy of the queue's row, which may predate its first such setting. */
	if (limit_is_tenants(limited.kind) && !queue->has_tenant_limits)
	{
		tenants = limits_of_tenant(queue, message, true);
		limited = check_all(limiter, message, &tenants);
	}
	if (limit_is_tenants(limited.kind) && tenants.is_changing)
	{
		Blocker change = blocker_transaction(tenants.changer, true);

		change.yields_to_owner = true;
		limited.blocker = TransactionIdIsValid(tenants.changer)
							  ? blocker_merge(&limited.blocker, &change, epoch)
							  : BLOCKER_NONE;
	}
	return limited;
}

/* The check plans the maintenance for listeners, who may not ask again by themselves. */
static void
write_rate(const Limiter *limiter, Rate *rate)
{
	if (rate->limit == 0 || rate->spent == 0)
		return;
	rate_write(rate);
	check_rate(limiter, rate);
}

void
limit_spend(Limiter *limiter)
{
	limiter->queue_rate.spent++;
	limiter->tenant_rate.spent = 1;
	write_rate(limiter, &limiter->tenant_rate);
}

/* Scattered acks can make a count read all that is in flight, so that is what it must afford. */
static void
count_within(Flight flight, int64 *budget)
{
	int64 most = most_in_flight(&flight);
	Blocker unused = BLOCKER_NONE;

	if (most > *budget || most >= UNCOUNTED_ROWS)
		return;
	*budget -= most;
	for (int i = 0; i < flight.count; i++)
		count_set(&flight, &flight.sets[i], &unused);
}

void
limit_count_batch(Limiter *limiter, int held)
{
	int64 budget = (int64) held * ROWS_PER_DELIVERY;

	if (held < COUNTED_BATCH)
		return;
	if (limiter->queue->max_in_flight > 0)
		count_within(queue_flight(limiter->tables, limiter->queue, limiter->now), &budget);
	for (int i = 0; i < limiter->tenant_count; i++)
		count_within(
			tenant_flight(limiter->tables, limiter->queue, limiter->tenants[i], limiter->now),
			&budget);
}

void
limit_begin(Limiter *limiter, TablePair *tables, const Destination *queue, bool delivers)
{
	*limiter = (Limiter){tables, queue};
	limiter->windows =
		table_pair_open(STORE_RATE_WINDOW, delivers ? RowExclusiveLock : AccessShareLock);
	if (delivers)
	{
		/* A table's lock could take long, so those come first. */
		table_pair_get(tables, false);
		if (limit_is_on_rate(queue))
			table_pair_get(&limiter->windows, queue->transient);
		lock_briefly(LOCK_FLOW, queue->id.key);
	}
	limiter->steady_now = segment_steady_clock();
	limiter->now = segment_clock();
}

/* If an error comes before this, the receive's caller gets none of the messages. */
void
limit_end(Limiter *limiter)
{
	write_rate(limiter, &limiter->queue_rate);
	if (limiter->windows.mode == RowExclusiveLock)
		lock_release(LOCK_FLOW, limiter->queue->id.key);
	table_pair_close(&limiter->windows);
}

Limited
limit_check(TablePair *tables, const Destination *queue, const MessageRow *message)
{
	Limiter limiter;
	Limited limited;

	limit_begin(&limiter, tables, queue, false);
	limited = limit_ask(&limiter, message);
	limit_end(&limiter);
	return limited;
}

bool
limit_is_passed(TablePair *tables, const Destination *queue, const MessageRow *message,
				TimestampTz now)
{
	int32 tenants_most = limits_of_tenant(queue, message, queue->has_tenant_limits).max_in_flight;

	return check_flight(tables, queue, message, tenants_most, 1, now).kind != LIMIT_NONE;
}
