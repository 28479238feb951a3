/*
 * removal.c
 *	  Removes a destination with all that it holds.
 *
 * Senders lock the destination until they finish, so a removal comes wholly before or after each.
 * Receivers lock only rows, and one may be about to send.  So a removal that must wait long for a
 * row lets go of the destination meanwhile, and then starts again.
 *
 * What has ended with its connections is removed without keeping senders out.  A sender looks again
 * once its rows are in: if the destination has not ended by then, the removal will see those rows,
 * and if it has, the sender takes them back.
 *
 * Locks are scarce, so a transaction that uses or removes many destinations lets rows stand in:
 *
 * - A sender gives up its lock once its rows are in.  A removal that gets the lock then finds those
 *   uncommitted rows, and waits for their transaction as it would for a receiver's.
 * - A removal gives up its lock once it has deleted the destination's row and told every cache.
 *   A sender that gets the lock then reads the row, sees who is deleting it, and waits for that
 *   transaction.  If it read the row before the delete, the early announcement drops its copy.
 *
 * Two transactions that each publish and then unsubscribe would wait for each other's copies.  So
 * one that may itself be waited for does not wait for publishers.  If there are any, it leaves a
 * tombstone in the subscription's place, which is no destination but keeps the name, and so claims
 * the copies that commit later.  If it rolls back, the subscription has missed nothing.  Whoever
 * removes the tombstone has the route's lock, so that no publisher still acts on the old row, and
 * has found no uncommitted copy.  A tombstone outlasts a crash if the copies can.
 *
 * One that makes way for a new subscription cannot leave copies behind: see yield.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/procarray.h"

#include "base/compat.h"
#include "base/errors.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "queue/change.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "session/pending.h"
#include "shmem/waiter.h"
#include "tables/dedupe.h"
#include "tables/membership.h"
#include "tables/rate_window.h"
#include "tables/retired_value.h"

/* How long senders are kept out while a receiver finishes.  Well under deadlock_timeout. */
#define PATIENCE_MS 100

typedef enum Pass
{
	PASS_LOOK,
	PASS_DELETE,
	PASS_DELETE_OWN /* only what this transaction has inserted */
} Pass;

typedef struct Removal
{
	const Destination *destination;
	RemovalMode mode;
	bool may_leave_tombstone;
	Destination *replacement; /* or NULL */
	Yield *yield;			  /* set if there is a replacement */
	CommandId own_before;	  /* for PASS_DELETE_OWN */
	bool has_route;			  /* its lock */
	bool is_done;
} Removal;

/* Other transactions that have rows of a queue, if any have. */
typedef struct Others
{
	TransactionId inserter;
	TransactionId locker;
} Others;

DestinationRows
removal_lock_for_change(QueueKey key, DestinationKind kind, Yield *yield)
{
	for (;;)
	{
		DestinationRows rows;
		TransactionId other;

		lock_briefly(LOCK_CATALOG_KEY, key);
		rows = destination_read_for_change(key);
		other = rows.changer;
		if (!TransactionIdIsValid(other) && rows.current == NULL &&
			kind != (rows.becoming_queue ? KIND_QUEUE : KIND_TOPIC))
			other = rows.creator;
		if (!TransactionIdIsValid(other))
			return rows;
		lock_release(LOCK_CATALOG_KEY, key);
		if (yield != NULL)
			yield_begin(yield);
		lock_wait_for_transaction(other);
	}
}

static _Noreturn void
fail_in_use(const Destination *destination)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("%s \"%s\" is in use by another connection",
				   destination_kind_name(destination->kind), destination->name),
			errhint("Stop its consumers first, or use jmsq.drop with force => true."));
}

/* Is there something to remove? */
static bool
check_destination(const Destination *destination, RemovalMode mode)
{
	if (destination == NULL || resolve_is_alive(destination) == (mode == REMOVE_IF_ENDED))
		return false;
	if (mode <= REMOVE_IF_UNUSED &&
		(resolve_is_attached_elsewhere(destination) ||
		 (destination->kind == KIND_SUBSCRIPTION && waiter_count(destination->id) > 0)))
		fail_in_use(destination);
	return true;
}

static void
check_message(const Destination *queue, const MessageRow *message, RemovalMode mode,
			  TimestampTz now)
{
	MessageState state = state_shown(message, queue, now);

	if (mode == REMOVE_IF_EMPTY && (state != STATE_EXPIRED || queue->expiry_queue != NULL))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("%s \"%s\" holds messages", destination_kind_name(queue->kind), queue->name),
				state == STATE_EXPIRED
					? errhint("Call jmsq.maintain() to move the expired ones to the expiry queue.")
					: errhint("Receive, move or purge them first, or use force => true."));
	if (mode <= REMOVE_IF_UNUSED && state == STATE_IN_FLIGHT &&
		message->delivery.holder_pid != MyProcPid)
		fail_in_use(queue);
}

/* The rows that other transactions have are left. */
static Others
pass_over(const Destination *queue, const Removal *removal, Pass pass)
{
	RemovalMode mode = removal->mode;
	List *inserters = NIL;
	ListCell *cell;
	Others others = {InvalidTransactionId, InvalidTransactionId};
	MessageRow *message;
	Scan *scan;
	Changes changes;

	change_begin(&changes);
	scan = scan_begin(&changes.tables, queue, &(ScanOptions){.purpose = SCAN_ALL});
	while ((message = scan_next(scan)) != NULL)
	{
		const Row *row = message->row;

		claim_enter(&changes.claim, message);
		if (row->visible && !state_is_being_cleared(message, queue, changes.now))
			check_message(queue, message, mode, changes.now);
		if (row_is_inserted_by_other(row))
		{
			if (inserters == NIL || llast_oid(inserters) != row->inserter)
				inserters = lappend_oid(inserters, row->inserter);
		}
		else if (TransactionIdIsValid(row->locker) && !row_is_locked_by_me(row))
			others.locker = row->locker;
		else if (row->visible &&
				 (pass == PASS_DELETE ||
				  (pass == PASS_DELETE_OWN && TransactionIdIsValid(row->inserter) &&
				   HeapTupleHeaderGetCmin(row->tuple.t_data) < removal->own_before)))
		{
			/* A hold of this transaction's may have been counted as in flight already. */
			pending_apply(message);
			change_delete(&changes, queue, message,
						  mode == REMOVE_TO_REPLACE ? REASON_PURGED : REASON_DROPPED, NULL);
		}
	}
	scan_end(scan);
	change_end(&changes);

	foreach (cell, inserters)
		if (removal->yield == NULL || !yield_overtake(removal->yield, lfirst_oid(cell)))
			others.inserter = lfirst_oid(cell);
	list_free(inserters);
	return others;
}

static TransactionId
one_in_the_way(Others others, bool may_leave_tombstone)
{
	return TransactionIdIsValid(others.locker) || may_leave_tombstone ? others.locker
																	  : others.inserter;
}

void
removal_take_back(const Destination *queue, CommandId before)
{
	pass_over(queue, &(Removal){.mode = REMOVE_ALWAYS, .own_before = before}, PASS_DELETE_OWN);
}

void
removal_take_back_if_ended(const Destination *queue)
{
	if (resolve_key(queue->id.key) == NULL)
		removal_take_back(queue, InvalidCommandId);
}

static bool
ends_soon(TransactionId xid)
{
	for (int waited = 0; waited < PATIENCE_MS; waited++)
	{
		if (!TransactionIdIsInProgress(xid))
			return true;
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

static void
insert_tombstone(const Destination *subscription)
{
	Destination *tombstone = destination_new(subscription->name, KIND_SUBSCRIPTION);

	tombstone->revision = subscription->revision + 1;
	tombstone->transient = subscription->transient;
	tombstone->topic = subscription->topic;
	tombstone->is_removed = true;
	destination_insert(tombstone);
}

/* Releases the key's brief lock. */
static void
delete_rows(const DestinationRows *rows, bool leaves_tombstone)
{
	QueueId id = rows->current->id;

	destination_delete(rows);
	if (leaves_tombstone)
		insert_tombstone(rows->current);
	lock_release(LOCK_CATALOG_KEY, id.key);
	dedupe_delete_destination(id.key);
	rate_window_delete_all(id.key);
	retired_value_delete_queue(id.key);
	event_log_forget_all(rows->current);
	effects_of(id)->dropped = true;
}

static void
lock_senders_out(Removal *removal)
{
	const Destination *destination = removal->destination;
	bool waits_for_route = destination->kind == KIND_SUBSCRIPTION && !removal->may_leave_tombstone;

	if (waits_for_route)
		lock_wait_for_slow_senders(destination->route);
	lock_wait_for_slow_senders(destination->id.key);
	if (waits_for_route)
		lock_destination_removal(destination->route);
	removal->has_route = waits_for_route || (removal->may_leave_tombstone &&
											 lock_try_destination_removal(destination->route));
	lock_destination_removal(destination->id.key);
}

static void
let_senders_in(const Removal *removal)
{
	if (removal->has_route)
		lock_release_destination_removal(removal->destination->route);
	lock_release_destination_removal(removal->destination->id.key);
}

/* Another replacement may have made it what this one wants. */
static bool
is_as_expected(const Destination *current, const Removal *removal)
{
	const Destination *expected = removal->destination;

	return current != NULL && current->route == expected->route &&
		   current->is_removed == expected->is_removed &&
		   (removal->replacement == NULL || current->row_id == expected->row_id);
}

/* Gives a transaction that is in the way, if the destination is there and could not be removed. */
static TransactionId
try_remove(Removal *removal)
{
	const Destination *expected = removal->destination;
	DestinationRows rows = removal_lock_for_change(expected->id.key, KIND_SUBSCRIPTION, NULL);
	TransactionId other = InvalidTransactionId;

	if (is_as_expected(rows.current, removal) && check_destination(rows.current, removal->mode))
	{
		Others others = pass_over(rows.current, removal, PASS_DELETE);

		other = one_in_the_way(others, removal->may_leave_tombstone);
		removal->is_done = !TransactionIdIsValid(other);
		if (removal->is_done && removal->mode == REMOVE_TO_REPLACE)
		{
			destination_hand_over(&rows, removal->replacement);
			lock_release(LOCK_CATALOG_KEY, expected->id.key);
		}
		else if (removal->is_done)
			delete_rows(&rows, removal->may_leave_tombstone &&
								   (!removal->has_route || TransactionIdIsValid(others.inserter)));
	}
	if (!removal->is_done)
		lock_release(LOCK_CATALOG_KEY, expected->id.key);
	return other;
}

/* A replacement waits only once it has yielded, and then never with the turn. */
static bool
try_to_start(Removal *removal)
{
	const Destination *destination = removal->destination;

	if (removal->yield != NULL && !removal->yield->has_begun)
	{
		if (!lock_try_destination_removal(destination->route))
			return false;
		removal->has_route = lock_try_destination_removal(destination->id.key);
		if (!removal->has_route)
			lock_release_destination_removal(destination->route);
		return removal->has_route;
	}

	lock_senders_out(removal);
	if (removal->yield == NULL || yield_try_turn(removal->yield))
		return true;
	let_senders_in(removal);
	lock_turn(true);
	lock_release_turn();
	return false;
}

/* Gives false if the destination must be looked up again. */
static bool
lock_and_remove(Removal *removal)
{
	TransactionId other;

	if (!try_to_start(removal))
		return false;

	/* A consumer at work may need more rows, and would deadlock if those were deleted now. */
	other = one_in_the_way(pass_over(removal->destination, removal, PASS_LOOK),
						   removal->may_leave_tombstone);
	while (!TransactionIdIsValid(other) || ends_soon(other))
	{
		other = try_remove(removal);
		if (!TransactionIdIsValid(other))
			break;
	}

	if (!removal->is_done)
	{
		let_senders_in(removal);
		if (removal->yield != NULL)
			yield_give_up_turn(removal->yield);
		if (TransactionIdIsValid(other) && (removal->yield == NULL || removal->yield->has_begun))
			lock_wait_for_transaction(other);
		CHECK_FOR_INTERRUPTS();
	}
	else if (lock_count_removal())
		let_senders_in(removal);
	return removal->is_done;
}

bool
removal_remove(QueueKey key, RemovalMode mode)
{
	bool may_leave_tombstone =
		mode >= REMOVE_IF_UNUSED && TransactionIdIsValid(GetTopTransactionIdIfAny());
	Destination *destination;

	while ((destination = resolve_key(key)) != NULL)
		if (lock_and_remove(&(Removal){
				destination, mode, may_leave_tombstone && destination->kind == KIND_SUBSCRIPTION}))
			return true;
	return false;
}

void
removal_make_way(const Destination *old, Destination *replacement, Yield *yield)
{
	Removal removal = {old, old->is_removed ? REMOVE_IF_ENDED : REMOVE_TO_REPLACE,
					   .replacement = replacement, .yield = yield};

	if (lock_and_remove(&removal))
		replacement->revision = old->revision + REVISIONS_A_GENERATION;
	else
		yield_begin(yield);
}

void
removal_remove_ended(const Destination *destination)
{
	Removal removal = {destination, REMOVE_IF_ENDED};
	TransactionId other;

	if (destination->is_removed)
		lock_and_remove(&removal);
	else
		while (TransactionIdIsValid(other = try_remove(&removal)))
			lock_wait_for_transaction(other);
}

/* Needs the key's brief lock, and releases it. */
static void
remove_unless_busy(QueueKey key, const DestinationRows *rows)
{
	if (!TransactionIdIsValid(rows->changer) &&
		!TransactionIdIsValid(one_in_the_way(
			pass_over(rows->current, &(Removal){.mode = REMOVE_IF_ENDED}, PASS_DELETE), false)))
		delete_rows(rows, false);
	else
		lock_release(LOCK_CATALOG_KEY, key);
}

static void
clean_up_attachment(const Attachment *attachment)
{
	QueueKey key = attachment->key;
	DestinationRows rows;

	lock_briefly(LOCK_CATALOG_KEY, key);
	rows = destination_read_for_change(key);
	if (check_destination(rows.current, REMOVE_IF_ENDED) && !rows.current->is_removed)
		remove_unless_busy(key, &rows);
	else
	{
		membership_detach(key, attachment->connection);
		lock_release(LOCK_CATALOG_KEY, key);
	}
}

static bool
is_unused(QueueKey key)
{
	if (!lock_try_destination_removal(key))
		return false;
	lock_release_destination_removal(key);
	return true;
}

/*
 * Once the subscription's own lock is free, its removal has been announced.  If the route's is free
 * after that, every publisher that knew the subscription has put its copy in.  This transaction's
 * own tombstone must stay, since the others do not know of it yet.
 */
static void
clean_up_tombstone(const Destination *tombstone)
{
	QueueKey key = tombstone->id.key;
	Destination *current = destination_read(key);
	DestinationRows rows;

	if (current == NULL || current->row_id != tombstone->row_id ||
		TransactionIdIsValid(current->inserter) || !is_unused(key) || !is_unused(tombstone->route))
		return;
	lock_briefly(LOCK_CATALOG_KEY, key);
	rows = destination_read_for_change(key);
	if (rows.current != NULL && rows.current->row_id == tombstone->row_id)
		remove_unless_busy(key, &rows);
	else
		lock_release(LOCK_CATALOG_KEY, key);
}

void
removal_clean_up(void)
{
	foreach_ptr (const Attachment, attachment, membership_read_attachments())
		if (!liveness_is_alive(attachment->connection))
			clean_up_attachment(attachment);
	foreach_ptr (const Destination, tombstone, destination_read_tombstones())
		clean_up_tombstone(tombstone);
}
