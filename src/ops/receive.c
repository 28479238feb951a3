/*
 * receive.c
 *	  Receives from a queue, or waits until one of several has a message.
 *
 * Commits and aborts wake the waiters, and the worker does so when time has made a message ready.
 * With no worker, they look for themselves now and then.  A waiter holds no lock while it sleeps.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/digest.h"
#include "base/duration.h"
#include "base/errors.h"
#include "destination/resolve.h"
#include "destination/subscription.h"
#include "ops/receive.h"
#include "ops/settle.h"
#include "session/connection.h"
#include "session/held.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "shmem/turn.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"

/* A name that starts so is no queue.  It lets another connection end a wait. */
#define WAKE_PREFIX "jmsq.wake."

#define POLL_WITHOUT_WORKER_MS 50

/* Bounds the harm of a worker that is stuck, and lets a waiter notice a revoked right. */
#define POLL_WITH_WORKER_MS 10000

/* On the monotonic clock, so that a step of the system's does not stretch a time-out. */
static int64
deadline_after(int64 timeout_ms)
{
	return timeout_ms == TIMEOUT_FOR_EVER ? PG_INT64_MAX
										  : duration_add(clock_monotonic(), timeout_ms);
}

/* Sleeps until there is reason to look again.  Gives false if the time was up already. */
static bool
sleep_until_woken(int64 deadline)
{
	int64 now = clock_monotonic();
	int64 poll_ms =
		worker_state_status() == WORKER_RUNNING ? POLL_WITH_WORKER_MS : POLL_WITHOUT_WORKER_MS;
	int64 until = Min(duration_add(now, poll_ms), deadline);
	TimestampTz time = segment_clock();
	TimestampTz own_due;

	if (now >= deadline)
		return false;

	own_due = transaction_next_delay_end(time);
	if (own_due < time + (until - now))
		until = now + (own_due - time);
	for (; !waiter_is_woken() && now < until; now = clock_monotonic())
		connection_sleep_ms((until - now + USECS_PER_MSEC - 1) / USECS_PER_MSEC, waiter_event());
	waiter_rearm();

	/* The backend of a client that has gone would take a message, commit, and lose it. */
	connection_check_client();
	connection_begin_read();
	return true;
}

static void
check_mode(const TakeRequest *request, int64 timeout_ms)
{
	if (request->mode == ACK_TRANSACTED)
		transaction_require_block();
	if (timeout_ms != 0 && IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("a receive cannot wait under REPEATABLE READ or SERIALIZABLE"),
				errdetail("The transaction's snapshot would never show a new message."),
				errhint("CALL jmsq.wait before the transaction, then receive with no timeout."));
}

static void
limit_to_room_for_holds(TakeRequest *request)
{
	int64 room;

	if (request->mode != ACK_CLIENT || request->lease_ms > 0)
		return;
	if (held_count() + request->max_messages > settings.max_unacknowledged)
		settle_forget_ended_holds();

	room = settings.max_unacknowledged - held_count();
	if (room <= 0)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("this connection holds %lld unacknowledged messages", (long long) held_count()),
			errhint("Call jmsq.acknowledge(), or raise jmsq.max_unacknowledged."));
	request->max_messages = (int) Min(request->max_messages, room);
}

static bool
try_receive(const char *name, TakeRequest *request, Snapshot snapshot)
{
	bool only_expendable = transaction_begin_expendable();
	Destination *queue = resolve_queue(name, RIGHT_RECEIVE);
	int count;

	if (queue == NULL)
		return false;
	subscription_check_consumer(queue, true);
	count = take_messages(queue, request, snapshot);
	filter_end_pass(request->filter);
	if (request->mode == ACK_DUPS_OK)
		transaction_end_expendable(only_expendable);
	return count > 0;
}

/* One that holds part of a group can take what no other can, so it is a class of its own. */
static int64
waiter_class(const TakeRequest *request)
{
	bool may_hold = held_count() > 0 || TransactionIdIsValid(GetTopTransactionIdIfAny());

	if (may_hold && take_has_met_groups())
		return transaction_holder_epoch();
	return filter_tag(request->filter);
}

/* The snapshot is older than the settings, so it shows no message that came with later ones. */
static bool
try_again(const char *name, TakeRequest *request)
{
	Snapshot snapshot;
	bool has_taken;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	has_taken = try_receive(name, request, snapshot);
	UnregisterSnapshot(snapshot);
	return has_taken;
}

void
receive_messages(const char *name, TakeRequest *request, int64 timeout_ms)
{
	int64 deadline;
	MemoryContext attempt;
	MemoryContext caller;

	check_mode(request, timeout_ms);
	limit_to_room_for_holds(request);
	request->will_listen = timeout_ms == 0;
	deadline = timeout_ms == 0 ? 0 : deadline_after(timeout_ms);
	if (try_receive(name, request, GetActiveSnapshot()) || timeout_ms == 0)
		return;

	attempt = AllocSetContextCreate(CurrentMemoryContext, "jmsq receive", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(attempt);
	waiter_join_line(destination_id(name), waiter_class(request));
	while (!try_again(name, request) && sleep_until_woken(deadline))
		MemoryContextReset(attempt);

	/* If time made that message ready, the one that woke this waiter may still be there. */
	waiter_leave(request->took_overdue);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(attempt);
}

static bool
is_wake_name(const char *name)
{
	return strncmp(name, WAKE_PREFIX, strlen(WAKE_PREFIX)) == 0;
}

/* Never NO_WAKE_KEY. */
static int64
wake_key(const char *name)
{
	return digest_string(0, name) | 1;
}

bool
receive_wake(const char *name)
{
	if (!is_wake_name(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a wake name", name),
				errhint("Use a name that starts with \"%s\", and give it to jmsq.wait too.",
						WAKE_PREFIX));
	return waiter_interrupt(wake_key(name));
}

/* Starts to watch the queues.  Gives the index of the wake name, or -1. */
static int
watch(char **names, int count)
{
	QueueId *ids = palloc(count * sizeof(QueueId));
	int queues = 0;
	int wake = -1;

	for (int i = 0; i < count; i++)
	{
		if (!is_wake_name(names[i]))
			ids[queues++] = destination_id(names[i]);
		else if (wake < 0)
			wake = i;
		else
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("destinations has more than one wake name"),
					errhint("Keep one of \"%s\" and \"%s\".", names[wake], names[i]));
	}
	waiter_watch(ids, queues, wake < 0 ? NO_WAKE_KEY : wake_key(names[wake]));
	return wake;
}

typedef struct Candidate
{
	int index;
	Destination *queue;
	int64 named_at;
} Candidate;

static int
compare_candidates(const void *a, const void *b)
{
	const Candidate *first = a;
	const Candidate *second = b;

	if (first->named_at != second->named_at)
		return first->named_at < second->named_at ? -1 : 1;
	return first->index - second->index;
}

/*
 * All names are checked, so that a bad one is an error whichever has a message.  The queue that has
 * gone longest without being named comes first, so a busy one cannot hide the others.
 */
static int
find_ready(char **names, int count)
{
	Candidate *candidates = palloc(count * sizeof(Candidate));
	int existing = 0;

	for (int i = 0; i < count; i++)
	{
		Destination *queue = is_wake_name(names[i]) ? NULL : resolve_queue(names[i], RIGHT_RECEIVE);

		if (queue == NULL)
			continue;
		subscription_check_consumer(queue, false);
		candidates[existing++] = (Candidate){i, queue, turn_last_named(queue->id)};
	}
	qsort(candidates, existing, sizeof(Candidate), compare_candidates);
	for (const Candidate *next = candidates; next < candidates + existing; next++)
		if (take_is_possible(next->queue))
		{
			if (count > 1)
				turn_note_named(next->queue->id);
			return next->index;
		}
	return -1;
}

int
receive_wait(char **names, int count, int64 timeout_ms, BeforeSleep before_sleep)
{
	int64 deadline = deadline_after(timeout_ms);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext attempt = AllocSetContextCreate(caller, "jmsq wait", ALLOCSET_DEFAULT_SIZES);
	int wake = watch(names, count);
	int ready;

	for (;;)
	{
		MemoryContextSwitchTo(attempt);
		PushActiveSnapshot(GetTransactionSnapshot());
		ready = find_ready(names, count);
		PopActiveSnapshot();
		MemoryContextSwitchTo(caller);
		MemoryContextReset(attempt);

		if (ready < 0 && waiter_is_interrupted())
			ready = wake;
		if (ready >= 0 || timeout_ms == 0)
			break;
		if (before_sleep != NULL)
			before_sleep();
		if (!sleep_until_woken(deadline))
			break;
	}
	waiter_leave(false);
	MemoryContextDelete(attempt);
	return ready;
}
