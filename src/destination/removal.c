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
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/procarray.h"

#include "base/compat.h"
#include "base/errors.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "queue/change.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "shmem/waiter.h"
#include "store/dedupe.h"
#include "store/locks.h"
#include "store/membership.h"

/* How long senders are kept out while a receiver finishes.  Well under deadlock_timeout. */
#define PATIENCE_MS 100

typedef enum Pass
{
	PASS_LOOK,
	PASS_DELETE,
	PASS_DELETE_OWN /* only what this transaction has inserted */
} Pass;

DestinationRows
removal_lock_for_change(QueueKey key, DestinationKind kind)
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
	if (mode == REMOVE_IF_UNUSED && state == STATE_IN_FLIGHT &&
		message->delivery.holder_pid != MyProcPid)
		fail_in_use(queue);
}

/* Gives another transaction that has one of the rows, if any has.  Such rows are left. */
static TransactionId
pass_over(const Destination *queue, RemovalMode mode, Pass pass)
{
	TransactionId other = InvalidTransactionId;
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
			other = row->inserter;
		else if (TransactionIdIsValid(row->locker) && !row_is_locked_by_me(row))
			other = row->locker;
		else if (row->visible && (pass == PASS_DELETE ||
								  (pass == PASS_DELETE_OWN && TransactionIdIsValid(row->inserter))))
			change_delete(&changes, queue, message, REASON_DROPPED, NULL);
	}
	scan_end(scan);
	change_end(&changes);
	return other;
}

void
removal_take_back_if_ended(const Destination *queue)
{
	if (queue->transient && resolve_key(queue->id.key) == NULL)
		pass_over(queue, REMOVE_ALWAYS, PASS_DELETE_OWN);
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

/* Releases the key's brief lock. */
static void
delete_rows(const DestinationRows *rows)
{
	QueueId id = rows->current->id;

	destination_delete(rows);
	lock_release(LOCK_CATALOG_KEY, id.key);
	dedupe_delete_destination(id.key);
	effects_of(id)->dropped = true;
}

static void
for_each_sender_lock(const Destination *destination, void (*action)(QueueKey key))
{
	if (destination->kind == KIND_SUBSCRIPTION)
		action(destination->route);
	action(destination->id.key);
}

/* Gives a transaction that is in the way, if the destination is there and could not be removed. */
static TransactionId
try_remove(const Destination *expected, RemovalMode mode, bool *removed)
{
	DestinationRows rows = removal_lock_for_change(expected->id.key, KIND_SUBSCRIPTION);
	TransactionId other = InvalidTransactionId;

	*removed = false;
	if (check_destination(rows.current, mode) && rows.current->route == expected->route)
	{
		other = pass_over(rows.current, mode, PASS_DELETE);
		*removed = !TransactionIdIsValid(other);
	}
	if (*removed)
		delete_rows(&rows);
	else
		lock_release(LOCK_CATALOG_KEY, expected->id.key);
	return other;
}

bool
removal_remove(QueueKey key, RemovalMode mode)
{
	Destination *destination;

	while ((destination = resolve_key(key)) != NULL)
	{
		TransactionId other;
		bool removed = false;

		for_each_sender_lock(destination, lock_wait_for_slow_senders);
		for_each_sender_lock(destination, lock_destination_removal);

		/* A consumer at work may need more rows, and would deadlock if those were deleted now. */
		other = pass_over(destination, mode, PASS_LOOK);
		while (!TransactionIdIsValid(other) || ends_soon(other))
		{
			other = try_remove(destination, mode, &removed);
			if (!TransactionIdIsValid(other))
				break;
		}
		if (removed)
			return true;

		for_each_sender_lock(destination, lock_release_destination_removal);
		if (TransactionIdIsValid(other))
			lock_wait_for_transaction(other);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

void
removal_remove_ended(const Destination *destination)
{
	TransactionId other;
	bool removed;

	while (TransactionIdIsValid(other = try_remove(destination, REMOVE_IF_ENDED, &removed)))
		lock_wait_for_transaction(other);
}

static void
clean_up_attachment(const Attachment *attachment)
{
	QueueKey key = attachment->key;
	DestinationRows rows;

	lock_briefly(LOCK_CATALOG_KEY, key);
	rows = destination_read_for_change(key);
	if (!check_destination(rows.current, REMOVE_IF_ENDED))
		membership_detach(key, attachment->connection);
	else if (!TransactionIdIsValid(rows.changer) &&
			 !TransactionIdIsValid(pass_over(rows.current, REMOVE_IF_ENDED, PASS_DELETE)))
	{
		delete_rows(&rows);
		return;
	}
	lock_release(LOCK_CATALOG_KEY, key);
}

void
removal_clean_up(void)
{
	ListCell *cell;

	foreach (cell, membership_read_attachments())
	{
		const Attachment *attachment = lfirst(cell);

		if (!liveness_is_alive(attachment->connection))
			clean_up_attachment(attachment);
	}
}
