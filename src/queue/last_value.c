/*
 * last_value.c
 *	  Of the waiting messages that have one value of a property, keeps only the last.
 *
 * A sender deletes the waiting ones and inserts its own under the value's lock.  "Last" is by id.
 *
 * - If another sender's row is not committed yet, this one waits for it.  Otherwise each would miss
 *	 the other's row, and both would stay.
 * - That sender may have drawn the higher id.  This one then draws again, under the lock.  Were it
 *	 to give way, the other message could go out before this transaction's work is visible.
 * - A message in flight is left alone, but it can come back.  So whoever is about to deliver one,
 *	 and maintenance, first look for a later one.
 * - The later one may go out first, and then nothing would be left to find.  So its receiver
 *	 deletes the earlier ones that have come back.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "lock/locks.h"
#include "message/tags.h"
#include "queue/last_value.h"
#include "queue/state.h"

/*
 * An old snapshot keeps the rows that have been replaced or consumed.  A look ends after this many,
 * since their senders have dealt with all before them.  That is not true of rolled-back ones.
 */
#define MAX_DEAD_ROWS 8

typedef struct Versions
{
	const Destination *queue;
	const Message *message;
	MessageCursor cursor;
	int64 live; /* of the rows that the cursor has fetched */
} Versions;

static void
open_versions(Versions *versions, TablePair *tables, bool unlogged, int64 first_id)
{
	message_cursor_open_last_value(&versions->cursor, table_pair_get(tables, unlogged),
								   versions->message->last_value_key, first_id);
	versions->live = 0;
}

/* The next row with the message's value, latest first.  It may be another's and uncommitted. */
static MessageRow *
next_version(Versions *versions)
{
	Cursor *cursor = &versions->cursor.cursor;
	MessageRow *version = &versions->cursor.current;

	while (cursor->fetched - cursor->dead - versions->live < MAX_DEAD_ROWS &&
		   cursor_next_entry(cursor))
	{
		Row *row = cursor_fetch(cursor);
		Message other;

		if (row == NULL || !(row->visible || row_is_inserted_by_other(row)))
			continue;
		versions->live++;
		message_peek(version, row);
		if (!row->visible)
			return version;
		message_read(version, &other);
		if (version->queue == versions->queue->id.key &&
			tags_have_same_last_value(versions->queue, versions->message, &other))
			return version;
	}
	return NULL;
}

/* One that is spent or expired is on its way to another queue, and stays on it. */
static bool
is_waiting(const Changes *changes, const Destination *queue, const MessageRow *version)
{
	Blocker blocker;

	return version->row->visible && !TransactionIdIsValid(version->row->locker) &&
		   state_of(version, queue, changes->now, &blocker) <= STATE_DELAYED;
}

static bool
drop_if_waiting(Changes *changes, const Destination *queue, MessageRow *version)
{
	bool drops;

	claim_enter(&changes->claim, version);
	drops = is_waiting(changes, queue, version);
	if (drops)
		change_delete(changes, queue, version, REASON_REPLACED, NULL);
	claim_leave(&changes->claim);
	return drops;
}

/* Gives a sender to wait for, if there is one.  Senders take turns, so its row is the latest. */
static TransactionId
look_at_latest(TablePair *tables, Versions *versions, LastValueLock *lock)
{
	TransactionId sender = InvalidTransactionId;

	for (int unlogged = 0; unlogged < 2 && !TransactionIdIsValid(sender); unlogged++)
	{
		const MessageRow *latest;

		open_versions(versions, tables, unlogged, PG_INT64_MIN);
		latest = next_version(versions);
		if (latest != NULL && !latest->row->visible)
			sender = latest->row->inserter;
		lock->is_overtaken |=
			TransactionIdIsValid(sender) ||
			(latest != NULL && latest->position.id > versions->message->position.id);
		message_cursor_close(&versions->cursor);
	}
	return sender;
}

static void
for_each_stripe(uint64 stripes, void (*action)(BriefLock kind, int64 key))
{
	for (; stripes != 0; stripes &= stripes - 1)
		action(LOCK_LAST_VALUE, pg_rightmost_one_pos64(stripes));
}

/* A topic may have any number of subscriptions, so the values share 64 locks. */
LastValueLock
last_value_lock(Changes *changes, List *queues, const Message *message)
{
	LastValueLock lock = {0};
	Message tagged = *message;
	ListCell *cell;

	foreach (cell, queues)
	{
		tags_set_last_value(lfirst(cell), &tagged);
		if (tagged.last_value_key != 0)
			lock.stripes |= UINT64CONST(1) << ((uint64) tagged.last_value_key % 64);
	}
	while (lock.stripes != 0)
	{
		TransactionId sender = InvalidTransactionId;

		for_each_stripe(lock.stripes, lock_briefly);
		foreach (cell, queues)
		{
			tags_set_last_value(lfirst(cell), &tagged);
			if (tagged.last_value_key != 0 && !TransactionIdIsValid(sender))
				sender =
					look_at_latest(&changes->tables, &(Versions){lfirst(cell), &tagged}, &lock);
		}
		if (!TransactionIdIsValid(sender))
			break;
		last_value_unlock(lock);
		change_flush(changes);
		lock_wait_for_transaction(sender);
		changes->now = segment_clock();
	}
	return lock;
}

void
last_value_unlock(LastValueLock lock)
{
	for_each_stripe(lock.stripes, lock_release);
}

void
last_value_send(Changes *changes, const Destination *queue, Message *message)
{
	Versions versions = {queue, message};
	bool is_last = true;

	tags_set_last_value(queue, message);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		MessageRow *version;

		open_versions(&versions, &changes->tables, unlogged, PG_INT64_MIN);
		while ((version = next_version(&versions)) != NULL)
			if (version->row->visible && version->position.id > message->position.id)
				is_last = false;
			else if (version->row->visible)
				drop_if_waiting(changes, queue, version);
		message_cursor_close(&versions.cursor);
	}
	if (is_last)
	{
		enqueue_check_room(&changes->enqueuer, queue, 1);
		enqueue_add(&changes->enqueuer, queue, message);
	}
	else
		change_discard(changes, queue, message);
	change_flush(changes);
}

bool
last_value_is_replaced(TablePair *tables, const Destination *queue, const MessageRow *row)
{
	bool is_replaced = false;
	Message message;
	Versions versions = {queue, &message};

	if (row->last_value_key == 0 || queue->last_value_property == NULL)
		return false;
	message_read(row, &message);
	for (int unlogged = 0; unlogged < 2 && !is_replaced; unlogged++)
	{
		MessageRow *version;

		if (!store_is_readable(STORE_MESSAGE, unlogged))
			continue;
		open_versions(&versions, tables, unlogged, row->position.id + 1);
		while (!is_replaced && (version = next_version(&versions)) != NULL)
			is_replaced = version->row->visible;
		message_cursor_close(&versions.cursor);
	}
	return is_replaced;
}

bool
last_value_drop_earlier(Changes *changes, const Destination *queue, const MessageRow *row)
{
	bool has_dropped = false;
	Message message;
	Versions versions = {queue, &message};

	if (queue->last_value_property == NULL)
		return false;
	message_read(row, &message);
	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		MessageRow *version;

		open_versions(&versions, &changes->tables, unlogged, PG_INT64_MIN);
		while ((version = next_version(&versions)) != NULL)
			if (version->row->visible && version->position.id < row->position.id)
				has_dropped |= drop_if_waiting(changes, queue, version);
		message_cursor_close(&versions.cursor);
	}
	return has_dropped;
}
