/*
 * last_value.c
 *	  Of the messages that have one value of a property, delivers only the latest.
 *
 * The messages with one value are its versions, in the order of their ids.  There is one rule: a
 * version is never delivered once the queue has had a later one, whether it comes back by a
 * release, rollback, redrive, move or replay.  Whoever is about to store or deliver one asks.
 *
 * The later version is there to be found, or else it has "retired": it has left the queue, and has
 * left a record in the same transaction.  So one snapshot shows the one or the other.  A record is
 * needed only while an earlier version can come back, from a row or from history, so most versions
 * leave none.  Any history can be replayed into any queue, so the longest retention of all is what
 * counts, from when the last earlier version is found to have gone.
 *
 * A version that is in another queue keeps its key, inverted, so that it can be found.  If it needs
 * the column for that queue's key, it leaves a "marker": a record with the inverted key and its id
 * negated, which lasts as long as the message.
 *
 * A sender deletes the waiting versions and inserts its own under the value's lock.
 *
 * - If another sender's row is not committed yet, this one waits for it.  Otherwise each would miss
 *   the other's row.
 * - That sender may have drawn the higher id.  This one then draws again, under the lock.  Were it
 *   to give way, the other message could go out before this transaction's work is visible.
 * - The other's message may have come and gone with no record since this one drew its id.  Then
 *   nothing shows that its id was higher, and this one counts as the later, which it is.
 *
 * A message that is moved or amended keeps its id, so it takes no lock and waits for nobody.
 * Of two versions that miss each other, the earlier is dropped when its time comes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "port/pg_bitutils.h"
#include "utils/snapmgr.h"

#include "base/duration.h"
#include "lock/locks.h"
#include "message/tags.h"
#include "queue/last_value.h"
#include "queue/state.h"
#include "store/catalog.h"
#include "tables/retired_value.h"

/*
 * An old snapshot keeps the rows that have been replaced or consumed.  A look for earlier versions
 * ends after this many, and then errs on the safe side.
 */
#define MAX_DEAD_ROWS 8

/* A record is looked at after this time, and then whenever its age has doubled. */
#define FIRST_LOOK_MS 60000

/* Reads the rows of one table that have one key, latest first. */
typedef struct Versions
{
	MessageCursor cursor;
	int64 given;
} Versions;

static bool
open_versions(Versions *versions, TablePair *tables, bool unlogged, int64 key, IdSpan ids,
			  Snapshot snapshot)
{
	if (!store_is_readable(STORE_MESSAGE, unlogged) ||
		message_table_is_unused(table_pair_get(tables, unlogged)))
		return false;
	message_cursor_open_last_value(&versions->cursor, table_pair_get(tables, unlogged), key,
								   ids.first, ids.last, snapshot);
	versions->given = 0;
	return true;
}

static bool
has_given_up(const Versions *versions)
{
	const Cursor *cursor = &versions->cursor.cursor;

	return cursor->fetched - cursor->dead - versions->given >= MAX_DEAD_ROWS;
}

/* The next that is visible, or another's and uncommitted. */
static MessageRow *
next_version(Versions *versions)
{
	Cursor *cursor = &versions->cursor.cursor;

	while (!has_given_up(versions) && cursor_next_entry(cursor))
	{
		Row *row = cursor_fetch(cursor);

		if (row != NULL && (row->visible || row_is_inserted_by_other(row)))
		{
			versions->given++;
			message_peek(&versions->cursor.current, row);
			return &versions->cursor.current;
		}
	}
	return NULL;
}

static Snapshot
take_snapshot(void)
{
	CommandCounterIncrement();
	return catalog_snapshot();
}

/* Gives a sender to wait for, if there is one.  Senders take turns, so its row is the latest. */
static TransactionId
look_at_latest(TablePair *tables, int64 key, int64 id, LastValueLock *lock)
{
	TransactionId sender = InvalidTransactionId;
	Versions versions;

	for (int unlogged = 0; unlogged < 2 && !TransactionIdIsValid(sender); unlogged++)
	{
		const MessageRow *latest;

		if (!open_versions(&versions, tables, unlogged, key, ALL_IDS, NULL))
			continue;
		latest = next_version(&versions);
		if (latest != NULL && !latest->row->visible)
			sender = latest->row->inserter;
		lock->is_overtaken |=
			TransactionIdIsValid(sender) || (latest != NULL && latest->position.id > id);
		message_cursor_close(&versions.cursor);
	}
	if (!lock->is_overtaken)
		lock->is_overtaken = retired_value_latest(key, id, NULL).id != 0;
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
	int64 *keys = palloc(list_length(queues) * sizeof(int64));
	int count = 0;
	LastValueLock lock = {0};
	ListCell *cell;

	foreach (cell, queues)
		if ((keys[count] = tags_last_value_key(lfirst(cell), message)) != 0)
			lock.stripes |= UINT64CONST(1) << ((uint64) keys[count++] % 64);

	for (;;)
	{
		TransactionId sender = InvalidTransactionId;

		for_each_stripe(lock.stripes, lock_briefly);
		for (int i = 0; i < count && !TransactionIdIsValid(sender); i++)
			sender = look_at_latest(&changes->tables, keys[i], message->position.id, &lock);
		if (!TransactionIdIsValid(sender))
			break;
		last_value_unlock(lock);
		change_flush(changes);
		lock_wait_for_transaction(sender);
		changes->now = segment_clock();
	}
	pfree(keys);
	return lock;
}

void
last_value_unlock(LastValueLock lock)
{
	for_each_stripe(lock.stripes, lock_release);
}

/* A key can be stale, as after an amend while the queue had no last values. */
bool
last_value_is_at_home(const Destination *queue, const Message *message)
{
	return message->last_value_key != 0 &&
		   message->last_value_key == tags_last_value_key(queue, message);
}

static RetiredValue
version_of(const Message *message)
{
	return (RetiredValue){message->last_value_key, message->position.id, tags_first_id(message),
						  .sent_at = message->sent_at};
}

/* A replayed message has a new id, but is only as recent as the one that it repeats. */
static bool
is_later(RetiredValue a, RetiredValue b)
{
	return a.first_id != b.first_id ? a.first_id > b.first_id : a.id > b.id;
}

/* One that is spent or expired is on its way to another queue, and stays on it. */
static bool
is_waiting(const Changes *changes, const Destination *queue, const MessageRow *version)
{
	Blocker blocker;

	return version->row->visible && !TransactionIdIsValid(version->row->locker) &&
		   version->queue == queue->id.key &&
		   state_of(version, queue, changes->now, &blocker) <= STATE_DELAYED;
}

void
last_value_replace_earlier(Changes *changes, const Destination *queue, const Message *message)
{
	Versions versions;
	MessageRow *version;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		if (!open_versions(&versions, &changes->tables, unlogged, message->last_value_key, ALL_IDS,
						   NULL))
			continue;
		while ((version = next_version(&versions)) != NULL)
		{
			Message earlier;

			if (!version->row->visible)
				continue;
			message_read(version, &earlier);
			if (!last_value_is_at_home(queue, &earlier) ||
				!is_later(version_of(message), version_of(&earlier)))
				continue;
			claim_enter(&changes->claim, version);
			if (is_waiting(changes, queue, version))
				change_delete(changes, queue, version, REASON_REPLACED, NULL);
			claim_leave(&changes->claim);
		}
		message_cursor_close(&versions.cursor);
	}
}

/*
 * The latest version with an id above some other, if there is one.  Only a later version replaces
 * one, so the latest is never dead without a record, and no dead row below it is read.
 */
static RetiredValue
find_latest(TablePair *tables, int64 key, int64 after_id)
{
	Snapshot snapshot = take_snapshot();
	RetiredValue latest = retired_value_latest(key, after_id, snapshot);
	Versions versions;

	for (int unlogged = 0; unlogged < 2; unlogged++)
	{
		MessageRow *row;
		Message message;

		if (!open_versions(&versions, tables, unlogged, key,
						   (IdSpan){Max(after_id, latest.id) + 1, PG_INT64_MAX}, snapshot))
			continue;
		while ((row = message_cursor_next(&versions.cursor)) != NULL && !row->row->visible)
			;
		if (row != NULL)
		{
			message_read(row, &message);
			latest = version_of(&message);
		}
		message_cursor_close(&versions.cursor);
	}
	UnregisterSnapshot(snapshot);
	return latest;
}

bool
last_value_is_superseded(TablePair *tables, const Message *message)
{
	RetiredValue own = version_of(message);
	RetiredValue latest = find_latest(tables, own.key, own.first_id);

	return latest.id > 0 && is_later(latest, own);
}

bool
last_value_is_outdated(TablePair *tables, const Message *message, bool by_replay)
{
	RetiredValue latest = find_latest(tables, message->last_value_key, 0);

	return latest.id > 0 && latest.sent_at > message->sent_at &&
		   (by_replay || latest.first_id == latest.id);
}

bool
last_value_row_is_superseded(TablePair *tables, const Destination *queue, const MessageRow *row)
{
	Message message;

	if (row->last_value_key == 0 || queue->last_value_property == NULL)
		return false;
	message_read(row, &message);
	return last_value_is_at_home(queue, &message) && last_value_is_superseded(tables, &message);
}

void
last_value_leave_home(const Destination *queue, Message *message)
{
	if (last_value_is_at_home(queue, message))
		message->last_value_key = ~message->last_value_key;
}

void
last_value_enter(const Destination *queue, Message *message)
{
	int64 key = tags_last_value_key(queue, message);
	int64 old = message->last_value_key;

	if (key == 0)
		return;
	if (old != 0 && old != key && old != ~key)
		retired_value_insert(
			&(RetiredValue){old, -message->position.id, .keep_until = segment_stamp()}, false);
	message->last_value_key = key;
}

/* May one of the tables have an earlier version, at home or away? */
static bool
has_earlier(TablePair *tables, bool unlogged, const RetiredValue *retired, Snapshot snapshot)
{
	bool found = !unlogged && retired_value_latest(~retired->key, PG_INT64_MIN, snapshot).id != 0;
	Versions versions;

	for (int away = 0; away < 2 && !found; away++)
		if (open_versions(&versions, tables, unlogged, away ? ~retired->key : retired->key,
						  (IdSpan){0, retired->id - 1}, snapshot))
		{
			found = next_version(&versions) != NULL || has_given_up(&versions);
			message_cursor_close(&versions.cursor);
		}
	return found;
}

/* The record is as durable as what it guards against. */
void
last_value_retire(TablePair *tables, const Destination *queue, const Message *message)
{
	RetiredValue retired;
	Snapshot snapshot;
	int64 keep_ms;
	bool guards_logged;

	if (!last_value_is_at_home(queue, message))
		return;
	keep_ms = destination_longest_retention();
	retired = version_of(message);
	retired.queue = queue->id.key;
	retired.left_at = segment_stamp();
	retired.keep_until = duration_add(retired.left_at, Min(keep_ms, FIRST_LOOK_MS));

	snapshot = take_snapshot();
	guards_logged = has_earlier(tables, false, &retired, snapshot);
	if (guards_logged || has_earlier(tables, true, &retired, snapshot))
		retired.left_at = TIME_NEVER;
	if (keep_ms > 0 || retired.left_at == TIME_NEVER)
		retired_value_insert(&retired, !guards_logged &&
										   (keep_ms == 0 || enqueue_is_unlogged(queue, message)));
	UnregisterSnapshot(snapshot);
}

static bool
message_exists(TablePair *tables, int64 id, Snapshot snapshot)
{
	bool found = false;
	MessageCursor cursor;

	for (int unlogged = 0; unlogged < 2 && !found; unlogged++)
	{
		message_cursor_open_id(&cursor, table_pair_get(tables, unlogged), id, snapshot);
		found = message_cursor_next(&cursor) != NULL;
		message_cursor_close(&cursor);
	}
	return found;
}

static bool
is_needed(void *tables, RetiredValue *retired, Snapshot snapshot)
{
	RetiredValue latest;
	int64 keep_ms;
	int64 age_ms;

	if (retired->id < 0)
		return message_exists(tables, -retired->id, snapshot);
	latest = retired_value_latest(retired->key, retired->id - 1, snapshot);
	if (latest.id > retired->id || latest.left_at > retired->left_at)
		return false;
	if (retired->left_at == TIME_NEVER)
	{
		if (has_earlier(tables, false, retired, snapshot) ||
			has_earlier(tables, true, retired, snapshot))
			return true;
		retired->left_at = segment_clock();
	}

	keep_ms = destination_longest_retention();
	age_ms = (segment_clock() - retired->left_at) / USECS_PER_MSEC;
	if (age_ms < keep_ms)
		retired->keep_until =
			duration_add(retired->left_at, Min(keep_ms, Max(2 * age_ms, FIRST_LOOK_MS)));
	return age_ms < keep_ms;
}

/* A restore can load the records before the versions that they guard against. */
bool
last_value_sweep(TimestampTz *since, int64 limit)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	Snapshot snapshot = take_snapshot();
	bool has_more = !lock_is_restoring() && retired_value_sweep(since, segment_clock(), limit,
																snapshot, is_needed, &tables);

	UnregisterSnapshot(snapshot);
	table_pair_close(&tables);
	return has_more;
}
