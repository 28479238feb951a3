/*
 * last_value.c
 *	  Of the waiting messages that have one value of a property, keeps only the last.
 *
 * A sender deletes the waiting ones and inserts its own under the value's lock.  "Last" is by id.
 *
 * - If another sender's row is not committed yet, this one waits for it.  Otherwise each would miss
 *	 the other's row, and both would stay.
 * - That sender may have drawn the higher id.  Then it is this message that is replaced.
 * - A message in flight is left alone, but it can come back.  So whoever is about to deliver one,
 *	 and upkeep, first look for a later one.
 * - The later one may go out first, and then nothing would be left to find.  So its receiver
 *	 deletes the earlier ones that have come back.
 */
#include "postgres.h"

#include "message/tags.h"
#include "queue/last_value.h"
#include "queue/state.h"
#include "store/locks.h"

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
open_versions(Versions *versions, Twins *tables, bool unlogged, int64 first_id)
{
	message_cursor_open_last_value(&versions->cursor, twins_get(tables, unlogged),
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
	Obstacle obstacle;

	return version->row->visible && !TransactionIdIsValid(version->row->locker) &&
		   state_of(version, queue, changes->now, &obstacle) <= STATE_DELAYED;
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

/* Gives a sender to wait for, if there is one. */
static TransactionId
replace_versions(Changes *changes, Versions *versions, bool unlogged, bool *is_last)
{
	TransactionId sender = InvalidTransactionId;
	MessageRow *version;

	open_versions(versions, &changes->tables, unlogged, PG_INT64_MIN);
	while (!TransactionIdIsValid(sender) && (version = next_version(versions)) != NULL)
	{
		if (!version->row->visible)
			sender = version->row->inserter;
		else if (version->position.id > versions->message->position.id)
			*is_last = false;
		else
			drop_if_waiting(changes, versions->queue, version);
	}
	message_cursor_close(&versions->cursor);
	return sender;
}

void
last_value_send(Changes *changes, const Destination *queue, Message *message)
{
	Versions versions = {queue, message};
	TransactionId sender;
	bool is_last;

	tags_set_last_value(queue, message);
	for (;;)
	{
		is_last = true;
		lock_briefly(LOCK_LAST_VALUE, message->last_value_key);
		sender = replace_versions(changes, &versions, false, &is_last);
		if (!TransactionIdIsValid(sender))
			sender = replace_versions(changes, &versions, true, &is_last);
		if (!TransactionIdIsValid(sender))
			break;
		lock_release(LOCK_LAST_VALUE, message->last_value_key);
		change_flush(changes);
		lock_wait_for_transaction(sender);
		changes->now = segment_clock();
	}
	if (is_last)
	{
		enqueue_check_room(&changes->enqueuer, queue, 1);
		enqueue_add(&changes->enqueuer, queue, message);
	}
	else
		change_discard(changes, queue, message);
	change_flush(changes);
	lock_release(LOCK_LAST_VALUE, message->last_value_key);
}

bool
last_value_is_replaced(Twins *tables, const Destination *queue, const MessageRow *row)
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
