/*
 * dispatcher.c
 *	  The worker's part in handlers: it starts their processes and shares them out.
 *
 * The dispatcher hears of a queue whenever a listener would.  The handler is then "pending" until a
 * look at the queue finds nothing for it, and gets one more process at a time while all that it has
 * are busy.  A handler is also pending after one of its processes has gone, so a message that comes
 * as the process leaves is not stranded.
 *
 * When the pool is full and a handler waits, an idle process is asked to leave.  If there is none,
 * those that have had their time slice are.  The place goes to the handler with the fewest
 * processes, and among those to the one that has waited longest.  A database that gets no process
 * at all from the server goes before them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/hash.h"
#include "destination/resolve.h"
#include "engine/take.h"
#include "ops/handle.h"
#include "tables/handler_failure.h"
#include "worker/copies.h"
#include "worker/dispatcher.h"
#include "worker/runner_pool.h"
#include "worker/step.h"

#define TIME_SLICE_MS 250

/* For a handler that cannot run, or whose process failed. */
#define RETRY_MS 500

/* Times are on the monotonic clock. */
typedef struct Entry
{
	QueueKey queue;
	const Handler *handler;
	bool is_pending;
	bool has_work; /* a look found a message, and no process has been started since */
	int64 retry_at;
	int64 started_at; /* of its latest process */

	/* Counted anew in each round. */
	int processes;
	int spare; /* starting or idle */
} Entry;

/* The table, the list and the handlers are in the context. */
static MemoryContext context = NULL;
static HTAB *entries = NULL;
static List *pending = NIL;

static bool is_stuck = false;

/* For note_failure(). */
static const Runner *failed_runner;
static const char *failed_with;

static Entry *
find_entry(QueueKey queue)
{
	return entries == NULL ? NULL : hash_search(entries, &queue, HASH_FIND, NULL);
}

/* NULL if its handler has been changed or removed. */
static Entry *
entry_of(const Runner *runner)
{
	Entry *entry = find_entry(runner->queue);

	return entry != NULL && entry->handler->revision == runner->revision ? entry : NULL;
}

void
dispatcher_notice(QueueKey queue)
{
	Entry *entry = find_entry(queue);
	MemoryContext caller;

	if (entry == NULL || entry->is_pending)
		return;
	caller = MemoryContextSwitchTo(context);
	pending = lappend(pending, entry);
	entry->is_pending = true;
	MemoryContextSwitchTo(caller);
}

void
dispatcher_unload(void)
{
	if (context != NULL)
		MemoryContextDelete(context);
	context = NULL;
	entries = NULL;
	pending = NIL;
}

bool
dispatcher_load(void)
{
	MemoryContext fresh =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq handlers", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(fresh);
	List *handlers = handler_read_all();

	dispatcher_unload();
	MemoryContextSetParent(fresh, TopMemoryContext);
	context = fresh;
	entries = hash_table("jmsq handlers", sizeof(QueueKey), sizeof(Entry), fresh);
	foreach_ptr (const Handler, handler, handlers)
	{
		if (copies_hold_back(handler->queue))
			continue;
		*(Entry *) hash_search(entries, &handler->queue, HASH_ENTER, NULL) =
			(Entry){handler->queue, handler};
		dispatcher_notice(handler->queue);
	}
	MemoryContextSwitchTo(caller);
	return hash_get_num_entries(entries) > 0;
}

static void
note_failure(void)
{
	handler_failure_note(failed_runner->queue, failed_runner->revision, failed_with,
						 failed_runner->report.deadline != NO_DEADLINE ? BLAME_CALL : BLAME_SETUP);
}

/* One that died of a message is replaced at once: that message is paced. */
static void
note_exit(const Runner *runner, const char *error)
{
	Entry *entry = find_entry(runner->queue);

	if (entry == NULL)
		return;
	dispatcher_notice(runner->queue);
	entry->processes = entry->spare = 0;
	if (entry != entry_of(runner))
		return;
	if (runner->report.state != RUNNER_DONE && runner->report.deadline == NO_DEADLINE)
		entry->retry_at = duration_add(clock_monotonic(), RETRY_MS);
	failed_runner = runner;
	failed_with = error;
	if (error != NULL)
		step_try(note_failure, "noting a handler's failure");
}

/* The processes of a handler that has been replaced count against its successor. */
static void
count_processes(void)
{
	foreach_ptr (const Runner, runner, runner_pool_list())
	{
		Entry *entry = find_entry(runner->queue);

		if (entry != NULL)
			entry->processes = entry->spare = 0;
	}
	foreach_ptr (const Runner, runner, runner_pool_list())
	{
		Entry *entry = find_entry(runner->queue);

		if (entry == NULL)
			continue;
		entry->processes++;
		entry->spare += runner->report.state != RUNNER_BUSY;
	}
}

static bool
wants_process(const Entry *entry, int64 now)
{
	return entry->retry_at <= now && entry->spare == 0 &&
		   entry->processes < entry->handler->workers;
}

static int
compare_needs(const ListCell *a, const ListCell *b)
{
	const Entry *first = lfirst(a);
	const Entry *second = lfirst(b);

	if (first->processes != second->processes)
		return first->processes - second->processes;
	return (first->started_at > second->started_at) - (first->started_at < second->started_at);
}

static bool
has_message(const Handler *handler)
{
	const Destination *queue = resolve_key(handler->queue);
	TakeRequest look = {.max_messages = 1, .will_listen = true};

	if (queue == NULL || queue->kind == KIND_TOPIC)
		return false;
	look.filter = filter_compile(handler->selector);
	return take_messages(queue, &look, NULL) > 0;
}

/* If this fails, the handler is left out for a while, so that the others can start. */
static void
look_and_start(Entry *entry, int64 now)
{
	entry->retry_at = duration_add(now, RETRY_MS);
	entry->has_work = false;
	entry->is_pending = has_message(entry->handler);
	if (entry->is_pending && handle_judge(entry->handler).problem != NULL)
		return;

	entry->retry_at = 0;
	entry->has_work = entry->is_pending;
	if (entry->has_work && runner_pool_has_room() && runner_pool_start(entry->handler))
	{
		entry->has_work = false;
		entry->started_at = now;
		entry->processes++;
		entry->spare++;
	}
}

static bool
needs_look(const Entry *entry, int64 now)
{
	return wants_process(entry, now) && (!entry->has_work || runner_pool_has_room());
}

static void
start_processes(void)
{
	int64 now = clock_monotonic();
	ListCell *cell;

	list_sort(pending, compare_needs);
	foreach (cell, pending)
	{
		Entry *entry = lfirst(cell);

		if (needs_look(entry, now))
			look_and_start(entry, now);
		if (!entry->is_pending)
			pending = foreach_delete_current(pending, cell);
	}
}

/* The handlers that have work and could use another process. */
typedef struct Demand
{
	int handlers;
	int fewest_processes;
	bool needs_look;
	int64 retry_at;
} Demand;

static Demand
measure_demand(int64 now)
{
	Demand demand = {.fewest_processes = PG_INT32_MAX, .retry_at = NO_DEADLINE};

	foreach_ptr (const Entry, entry, pending)
	{
		demand.needs_look |= needs_look(entry, now);
		if (entry->retry_at > now)
			demand.retry_at = Min(demand.retry_at, entry->retry_at);
		if (entry->has_work && wants_process(entry, now))
		{
			demand.handlers++;
			demand.fewest_processes = Min(demand.fewest_processes, entry->processes);
		}
	}
	return demand;
}

/* Gives the time at which a further process will have had its time slice. */
static int64
ask_to_leave(const Demand *demand, int64 now)
{
	int places = demand->handlers;
	int64 next = NO_DEADLINE;

	foreach_ptr (Runner, runner, runner_pool_list())
	{
		RunnerState state = runner->report.state;

		runner->should_leave = entry_of(runner) == NULL ||
							   foreach_current_index(runner) >= settings.max_handler_workers ||
							   (places > 0 && state != RUNNER_STARTING && state != RUNNER_BUSY);
		places -= runner->should_leave && state != RUNNER_BUSY;
	}
	foreach_ptr (Runner, runner, runner_pool_list())
	{
		int64 slice_end = duration_add(runner->started_at, TIME_SLICE_MS);

		if (places > 0 && !runner->should_leave && runner->report.state == RUNNER_BUSY &&
			(demand->fewest_processes == 0 ||
			 entry_of(runner)->processes > demand->fewest_processes + 1))
		{
			runner->should_leave = slice_end <= now;
			if (slice_end > now)
				next = Min(next, slice_end);
		}
		runner_slot_set_should_leave(runner->ticket, runner->should_leave);
	}
	return next;
}

int64
dispatcher_run(void)
{
	int64 next = runner_pool_supervise(note_exit);
	int64 now = clock_monotonic();
	int64 slice_end;
	Demand demand;

	count_processes();
	demand = measure_demand(now);
	if (demand.needs_look)
	{
		step_try(start_processes, "starting handlers");
		now = clock_monotonic();
		demand = measure_demand(now);
	}
	is_stuck = demand.handlers > 0 && runner_pool_list() == NIL;
	if (runner_slot_is_wanted_elsewhere())
	{
		demand.handlers++;
		demand.fewest_processes = 0;
	}
	slice_end = ask_to_leave(&demand, now);
	return Min(Min(next, slice_end), demand.retry_at);
}

bool
dispatcher_is_stuck(void)
{
	return is_stuck;
}
