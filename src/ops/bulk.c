/*
 * bulk.c
 *	  Purges, moves, redrives or reclaims the messages that a selector matches.
 *
 * Each makes one pass over the messages that were there when it began, locks only the rows that it
 * changes, and skips those that another transaction has.  It waits only for the worker, which
 * would otherwise hide a retry by giving it a new row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "destination/create.h"
#include "destination/resolve.h"
#include "engine/relocate.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "ops/bulk.h"
#include "ops/obstacle.h"
#include "ops/settle.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "session/held.h"
#include "session/pending.h"
#include "session/rights.h"

typedef struct Bulk
{
	Destination *queue;
	bool wants_in_flight;
	bool is_redrive;
	BulkIds *only; /* or NULL */

	/* Called before the row is claimed; false skips it.  May be NULL. */
	bool (*prepare)(struct Bulk *bulk, const MessageRow *row);

	/* Gives whether the message counts. */
	bool (*apply)(struct Bulk *bulk, MessageRow *row);

	Changes changes;
	Destination *target;
	List *lost_homes; /* the names that a redrive has warned of */
} Bulk;

/* Gives NULL for a queue's dead-letter queue that has not been needed yet, and so is empty. */
static Destination *
find_queue(const char *name)
{
	Destination *queue = resolve_queue(name, RIGHT_MANAGE);

	if (queue == NULL && !resolve_is_unused_dead_letter_queue(name))
		resolve_fail_unknown(name);
	return queue;
}

static bool
is_wanted(const Bulk *bulk, MessageRow *row)
{
	Blocker blocker;
	MessageState state;

	if (row->row->gone || !row->row->visible ||
		(TransactionIdIsValid(row->row->locker) &&
		 !(bulk->wants_in_flight && row_is_locked_by_me(row->row))))
		return false;
	pending_apply(row);
	state = state_of(row, bulk->queue, bulk->changes.now, &blocker);
	return state != STATE_EXPIRED && (state == STATE_IN_FLIGHT) == bulk->wants_in_flight;
}

static int
compare_ids(const void *a, const void *b)
{
	int64 first = *(const int64 *) a;
	int64 second = *(const int64 *) b;

	return (first > second) - (first < second);
}

static bool
is_listed(const BulkIds *only, int64 id)
{
	return only == NULL || bsearch(&id, only->ids, only->count, sizeof(int64), compare_ids) != NULL;
}

static bool
process(Bulk *bulk, const Filter *filter, MessageRow *row)
{
	if (!is_listed(bulk->only, row->position.id) || !is_wanted(bulk, row) ||
		!filter_matches_row(filter, row) || (bulk->prepare != NULL && !bulk->prepare(bulk, row)))
	{
		claim_leave(&bulk->changes.claim);
		return false;
	}
	claim_enter(&bulk->changes.claim, row);
	if (!is_wanted(bulk, row))
		return false;
	filter_check_row(filter, row);
	return bulk->apply(bulk, row);
}

static int64
run(Bulk *bulk, const Filter *filter, int64 limit)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext row_context;
	ScanOptions options = {.purpose = SCAN_ALL};
	int64 count = 0;
	MessageRow *row;
	Scan *scan;

	if (bulk->queue == NULL)
		return 0;
	if (bulk->only != NULL)
		qsort(bulk->only->ids, bulk->only->count, sizeof(int64), compare_ids);
	row_context = AllocSetContextCreate(caller, "jmsq bulk", ALLOCSET_DEFAULT_SIZES);
	options.subset = filter_subset(filter, bulk->queue->id.key);
	lock_bulk_call(bulk->queue->id.key);
	CommandCounterIncrement();
	options.snapshot = RegisterSnapshot(GetLatestSnapshot());
	change_begin(&bulk->changes);
	scan = scan_begin(&bulk->changes.tables, bulk->queue, &options);
	while (count < limit && (row = scan_next(scan)) != NULL)
	{
		MemoryContextSwitchTo(row_context);
		count += process(bulk, filter, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	scan_end(scan);
	change_end(&bulk->changes);
	UnregisterSnapshot(options.snapshot);
	lock_release_bulk_call(bulk->queue->id.key);
	MemoryContextDelete(row_context);
	filter_end_pass(filter);
	return count;
}

static bool
purge_one(Bulk *bulk, MessageRow *row)
{
	change_delete(&bulk->changes, bulk->queue, row, REASON_PURGED, NULL);
	return true;
}

int64
bulk_purge(const char *name, const Filter *filter, BulkIds *only)
{
	Bulk bulk = {.queue = find_queue(name), .only = only, .apply = purge_one};

	return run(&bulk, filter, PG_INT64_MAX);
}

static bool
move_one(Bulk *bulk, MessageRow *row)
{
	return relocate_transfer(&bulk->changes, bulk->queue, row, bulk->target, bulk->is_redrive);
}

int64
bulk_move(const char *source, const char *target, const Filter *filter, int64 limit)
{
	Bulk bulk = {.queue = find_queue(source), .apply = move_one};
	CallLocks locks = lock_begin_call();
	int64 count;

	if (strcmp(source, target) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot move messages from \"%s\" to itself", source),
				errhint("Name another queue as the target."));
	bulk.target = create_for_sender(target, CREATE_QUEUE);
	if (bulk.target->kind != KIND_QUEUE)
		resolve_fail_kind(target, bulk.target->kind, "Messages can be moved only to a queue.");
	count = run(&bulk, filter, limit);
	lock_end_call(locks);
	return count;
}

/* Was its home, which is gone, a subscription?  Then it was sent to a topic. */
static bool
was_published(const Message *message, const char *home)
{
	char *sent_to = message->sent_to == NULL ? NULL : text_to_cstring(message->sent_to);
	Destination *first = sent_to == NULL ? NULL : resolve_name(sent_to);

	return sent_to != NULL && strcmp(sent_to, home) != 0 &&
		   (first == NULL || first->kind == KIND_TOPIC);
}

static void
warn_homeless(Bulk *bulk, const char *home, const char *reason)
{
	MemoryContext caller;

	if (list_member(bulk->lost_homes, makeString(unconstify(char *, home))))
		return;
	caller = MemoryContextSwitchTo(bulk->changes.tables.context);
	bulk->lost_homes = lappend(bulk->lost_homes, makeString(pstrdup(home)));
	MemoryContextSwitchTo(caller);
	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg("dead letters from \"%s\" stay in \"%s\": %s", home, bulk->queue->name, reason),
		errhint("Create it again and repeat the redrive, or take them elsewhere with jmsq.move."));
}

/* A message stays if it was sent here directly, or if nobody would read it in its home. */
static bool
find_home(Bulk *bulk, const MessageRow *row)
{
	Message message;
	SelectorValue origin;
	char *home;

	message_read(row, &message);
	origin = properties_get_stored(message.properties, PROPERTY_ORIGIN);
	if (origin.type != SELECTOR_STRING)
		return false;
	claim_leave(&bulk->changes.claim);
	home = pnstrdup(origin.string.data, origin.string.length);
	rights_require(home, RIGHT_SEND);
	if (resolve_name_for_use(home) == NULL && was_published(&message, home))
	{
		warn_homeless(bulk, home, "that subscription no longer exists");
		return false;
	}
	bulk->target = create_for_sender(home, CREATE_QUEUE);
	if (bulk->target->kind != KIND_TOPIC || relocate_was_never_sent(&message))
		return true;
	warn_homeless(bulk, home, "that name is now a topic's");
	return false;
}

int64
bulk_redrive(const char *name, const Filter *filter, int64 limit, BulkIds *only)
{
	Bulk bulk = {.queue = find_queue(name),
				 .only = only,
				 .prepare = find_home,
				 .apply = move_one,
				 .is_redrive = true};

	return run(&bulk, filter, limit);
}

static bool
reclaim_one(Bulk *bulk, MessageRow *row)
{
	Delivery delivery = row->delivery;

	delivery.retry_at = 0;
	settle_give_back(&bulk->changes, bulk->queue, row, delivery);
	held_remove(delivery.token);
	return true;
}

int64
bulk_reclaim(const char *name, const Filter *filter)
{
	Bulk bulk = {.queue = find_queue(name), .wants_in_flight = true, .apply = reclaim_one};

	return run(&bulk, filter, PG_INT64_MAX);
}

static bool
is_between_attempts(Bulk *bulk, const MessageRow *row)
{
	return obstacle_is_between_attempts(row, bulk->changes.now) &&
		   !state_is_last_attempt(row, bulk->queue, row->delivery.count);
}

static bool
retry_one(Bulk *bulk, MessageRow *row)
{
	row->delivery.retry_at = bulk->changes.now;
	relocate_retry(&bulk->changes, bulk->queue, row);
	return true;
}

int64
bulk_retry_now(const char *name, const Filter *filter)
{
	Bulk bulk = {.queue = find_queue(name), .prepare = is_between_attempts, .apply = retry_one};

	return run(&bulk, filter, PG_INT64_MAX);
}
