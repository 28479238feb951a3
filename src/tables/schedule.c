/*
 * schedule.c
 *	  The rows of schedules.  Their key is a digest of the name.
 *
 * Whoever changes a schedule waits for whoever else does, so a name has one row.  Only a restore on
 * top of a schedule of the same name makes two.  Then the one that has got further counts, and the
 * next change replaces both.
 *
 * Under an old snapshot, a name also has a dead row for each time that was sent.  So the worker
 * gives its rows rising ids, below the random ones of all others, and reads from its latest on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/digest.h"
#include "lock/locks.h"
#include "store/catalog.h"
#include "tables/owner.h"
#include "tables/schedule.h"

#define SCHEDULE_SEED 21

enum
{
	SCHEDULE_NEXT_AT = CATALOG_ROW_ID + 1,
	SCHEDULE_OWED_AT,
	SCHEDULE_LAST_AT,
	SCHEDULE_ORIGIN,
	SCHEDULE_OWNER,
	SCHEDULE_PRIORITY,
	SCHEDULE_TTL_MS,
	SCHEDULE_BODY_TYPE,
	SCHEDULE_NAME,
	SCHEDULE_CRON,
	SCHEDULE_TIMEZONE,
	SCHEDULE_DESTINATION,
	SCHEDULE_TYPE,
	SCHEDULE_GROUP_ID,
	SCHEDULE_PROPERTIES,
	SCHEDULE_BODY,
	SCHEDULE_BODY_BYTES,
	SCHEDULE_LAST_ERROR,
	SCHEDULE_MISSED
};

static const IndexKey by_next_at = {1, {SCHEDULE_NEXT_AT}};

int64
schedule_key(const char *name)
{
	return digest_string(SCHEDULE_SEED, name);
}

/* All but the message, which can be large. */
static Schedule *
read_outline(const CatalogRow *row)
{
	Schedule *schedule = palloc(sizeof(Schedule));

	*schedule =
		(Schedule){.key = catalog_int64(row, CATALOG_KEY),
				   .name = catalog_string(row, SCHEDULE_NAME),
				   .stored_owner = stored_role_from_datum(row->columns.values[SCHEDULE_OWNER]),
				   .cron = catalog_string(row, SCHEDULE_CRON),
				   .timezone = catalog_string(row, SCHEDULE_TIMEZONE),
				   .origin = catalog_int64(row, SCHEDULE_ORIGIN),
				   .missed = DatumGetInt32(row->columns.values[SCHEDULE_MISSED]),
				   .destination = catalog_string(row, SCHEDULE_DESTINATION),
				   .ttl_ms = catalog_int64(row, SCHEDULE_TTL_MS),
				   .next_at = catalog_int64(row, SCHEDULE_NEXT_AT),
				   .owed_at = catalog_int64(row, SCHEDULE_OWED_AT),
				   .last_at = columns_int64_or(&row->columns, SCHEDULE_LAST_AT, TIME_PAST),
				   .last_error = catalog_string(row, SCHEDULE_LAST_ERROR)};
	schedule->owner = stored_role_id(&schedule->stored_owner);
	return schedule;
}

static void *
read_value(const Columns *columns, int column)
{
	return columns->nulls[column] ? NULL : PG_DETOAST_DATUM(columns->values[column]);
}

static Schedule *
read_whole(const CatalogRow *row)
{
	const Columns *columns = &row->columns;
	Schedule *schedule = read_outline(row);

	schedule->message =
		(Message){.position.rank = MAX_PRIORITY - DatumGetInt32(columns->values[SCHEDULE_PRIORITY]),
				  .type = read_value(columns, SCHEDULE_TYPE),
				  .group_id = read_value(columns, SCHEDULE_GROUP_ID),
				  .properties = read_value(columns, SCHEDULE_PROPERTIES),
				  .body_type = DatumGetChar(columns->values[SCHEDULE_BODY_TYPE]),
				  .body = read_value(columns, SCHEDULE_BODY),
				  .body_bytes = read_value(columns, SCHEDULE_BODY_BYTES)};
	return schedule;
}

static void
fill_columns(Columns *columns, const Schedule *schedule)
{
	const Message *message = &schedule->message;

	columns_set(columns, SCHEDULE_NEXT_AT, Int64GetDatum(schedule->next_at));
	columns_set(columns, SCHEDULE_OWED_AT, Int64GetDatum(schedule->owed_at));
	columns_set_if(columns, SCHEDULE_LAST_AT, Int64GetDatum(schedule->last_at),
				   schedule->last_at != TIME_PAST);
	columns_set(columns, SCHEDULE_ORIGIN, Int64GetDatum(schedule->origin));
	columns_set_pointer(columns, SCHEDULE_OWNER, &schedule->stored_owner);
	columns_set(columns, SCHEDULE_PRIORITY, Int32GetDatum(MAX_PRIORITY - message->position.rank));
	columns_set(columns, SCHEDULE_TTL_MS, Int64GetDatum(schedule->ttl_ms));
	columns_set(columns, SCHEDULE_BODY_TYPE, CharGetDatum((char) message->body_type));
	catalog_set_string(columns, SCHEDULE_NAME, schedule->name);
	catalog_set_string(columns, SCHEDULE_CRON, schedule->cron);
	catalog_set_string(columns, SCHEDULE_TIMEZONE, schedule->timezone);
	catalog_set_string(columns, SCHEDULE_DESTINATION, schedule->destination);
	columns_set_pointer(columns, SCHEDULE_TYPE, message->type);
	columns_set_pointer(columns, SCHEDULE_GROUP_ID, message->group_id);
	columns_set_pointer(columns, SCHEDULE_PROPERTIES, message->properties);
	columns_set_pointer(columns, SCHEDULE_BODY, message->body);
	columns_set_pointer(columns, SCHEDULE_BODY_BYTES, message->body_bytes);
	catalog_set_string(columns, SCHEDULE_LAST_ERROR, schedule->last_error);
	columns_set(columns, SCHEDULE_MISSED, Int32GetDatum(schedule->missed));
}

static bool
lock_rows(ScheduleLock *lock, int64 key, int64 first_row_id, bool wait)
{
	ListCell *cell;

	for (;;)
	{
		TransactionId changer;

		lock_briefly(LOCK_CATALOG_KEY, key);
		*lock = (ScheduleLock){key, catalog_read_from(STORE_SCHEDULE, key, first_row_id), NULL};

		/* The worker leaves out what a restore is adding, which would keep it trying in vain. */
		foreach (cell, lock->rows)
			if (!wait && !((CatalogRow *) lfirst(cell))->exists)
				lock->rows = foreach_delete_current(lock->rows, cell);
		changer = catalog_changer(lock->rows);
		if (!TransactionIdIsValid(changer))
			break;
		schedule_unlock(lock);
		if (!wait)
			return false;
		lock_wait_for_transaction(changer);
	}

	foreach (cell, lock->rows)
		if (lock->current == NULL ||
			catalog_int64(lfirst(cell), SCHEDULE_OWED_AT) > lock->current->owed_at)
			lock->current = read_whole(lfirst(cell));
	return true;
}

void
schedule_lock(ScheduleLock *lock, int64 key)
{
	lock_rows(lock, key, PG_INT64_MIN, true);
}

static int64
workers_row_id(TimestampTz stamp)
{
	return PG_INT64_MIN + Max(stamp, 0);
}

/* When the worker wrote a row, it replaced all others. */
bool
schedule_try_lock(ScheduleLock *lock, const DueSchedule *due, TimestampTz alone_since)
{
	bool is_alone = due->row_id > workers_row_id(alone_since) && due->row_id < 0;

	return lock_rows(lock, due->key, is_alone ? due->row_id : PG_INT64_MIN, false);
}

void
schedule_unlock(ScheduleLock *lock)
{
	lock_release(LOCK_CATALOG_KEY, lock->key);
}

void
schedule_replace(ScheduleLock *lock, const Schedule *replacement)
{
	Owned owned = {STORE_SCHEDULE, lock->key};
	Columns columns;

	if (lock->current != NULL)
		owned.owner = lock->current->stored_owner;
	catalog_delete_all(STORE_SCHEDULE, lock->rows);
	if (replacement == NULL)
	{
		owner_release(&owned.owner);
		return;
	}
	fill_columns(&columns, replacement);
	if (!OidIsValid(replacement->stored_owner.id))
	{
		owned.name = replacement->name;
		owned.owner = owner_assign(&owned, replacement->owner);
		columns_set_pointer(&columns, SCHEDULE_OWNER, &owned.owner);
	}
	catalog_insert(STORE_SCHEDULE, false, lock->key, &columns);
}

/* The worker's own changes are not announced, which would cost every backend an invalidation. */
void
schedule_take_out(ScheduleLock *lock)
{
	TablePair pair = table_pair_open(STORE_SCHEDULE, RowExclusiveLock);

	foreach_ptr (CatalogRow, row, lock->rows)
		store_delete(table_pair_get(&pair, false), &row->tid);
	table_pair_close(&pair);
}

/*
 * It takes the lock too.  Otherwise a reader could pass the new row's place in the index, and then
 * find that the delete of the old one has committed.
 */
void
schedule_put_back(const Schedule *schedule, TimestampTz stamp)
{
	TablePair pair = table_pair_open(STORE_SCHEDULE, RowExclusiveLock);
	Store *store = table_pair_get(&pair, false);
	Columns columns;

	fill_columns(&columns, schedule);
	columns_set(&columns, CATALOG_KEY, Int64GetDatum(schedule->key));
	columns_set(&columns, CATALOG_ROW_ID, Int64GetDatum(workers_row_id(stamp)));

	lock_briefly(LOCK_CATALOG_KEY, schedule->key);
	catalog_write_row(store, &columns);
	lock_release(LOCK_CATALOG_KEY, schedule->key);
	table_pair_close(&pair);
	CommandCounterIncrement();
}

static void
open_by_next_at(Cursor *cursor, TablePair *pair, TimestampTz from, TimestampTz to,
				Snapshot snapshot)
{
	*pair = table_pair_open(STORE_SCHEDULE, AccessShareLock);
	cursor_open(cursor, table_pair_get(pair, false), &by_next_at, snapshot);
	cursor_seek(cursor, &from, &to);
}

DueSchedules
schedule_find_due(TimestampTz from, TimestampTz now, int limit, bool (*is_held)(int64 key))
{
	DueSchedules due = {NIL, TIME_NEVER, TIME_NEVER};
	TablePair pair;
	Cursor cursor;
	Row *row;

	open_by_next_at(&cursor, &pair, from, TIME_NEVER - 1, NULL);
	while (due.other_at == TIME_NEVER && (row = cursor_next(&cursor)) != NULL)
	{
		/* The columns before the first that can be NULL are all 64 bits wide. */
		TimestampTz next_at = row->prefix[SCHEDULE_NEXT_AT - 1];
		DueSchedule found = {row->prefix[CATALOG_KEY - 1], row->prefix[CATALOG_ROW_ID - 1]};

		/* An uncommitted row can end the scan too, or it would pass all of a large restore. */
		if (next_at <= now && (!row->visible || is_held(found.key)))
			continue;
		if (next_at <= now && TransactionIdIsValid(row->locker))
			due.busy_at = Min(due.busy_at, next_at);
		else if (next_at > now || list_length(due.rows) >= limit)
			due.other_at = next_at;
		else
			due.rows = lappend(due.rows, memcpy(palloc(sizeof(found)), &found, sizeof(found)));
	}
	cursor_close(&cursor);
	table_pair_close(&pair);
	return due;
}

List *
schedule_list(int limit)
{
	Snapshot snapshot = catalog_snapshot();
	List *schedules = NIL;
	TablePair pair;
	Cursor cursor;
	Row *row;

	open_by_next_at(&cursor, &pair, TIME_PAST, TIME_NEVER, snapshot);
	while (list_length(schedules) < limit && (row = cursor_next(&cursor)) != NULL)
		if (row->visible)
		{
			CatalogRow copy;

			columns_deform(&copy.columns, &row->tuple, row->store->rel->rd_att);
			schedules = lappend(schedules, read_outline(&copy));
		}
	cursor_close(&cursor);
	table_pair_close(&pair);
	UnregisterSnapshot(snapshot);
	return schedules;
}
