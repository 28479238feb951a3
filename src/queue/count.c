/*
 * count.c
 *	  Counts a queue's messages.
 *
 * Most of a long backlog has never been delivered, and the state of such a message follows from its
 * due time.  Shared memory remembers where that part begins, so it is counted from the index alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/hash.h"
#include "queue/count.h"
#include "queue/scan.h"
#include "queue/state.h"
#include "shmem/stats.h"

/* With more expired rows than this in a table, it is not worth finding out whose they are. */
#define MAX_EXPIRED_ROWS 64

#define NO_COUNTS ((QueueCounts){.ready_since = TIME_NEVER, .held_since = TIME_NEVER})

typedef struct Counting
{
	const Destination *queue;
	TimestampTz now;
	Position used_until;
	QueueCounts counts;
} Counting;

static void
count_message(void *argument, TimestampTz due, const MessageRow *message)
{
	Counting *counting = argument;
	QueueCounts *counts = &counting->counts;
	MessageState state = due > counting->now ? STATE_DELAYED : STATE_READY;

	if (message != NULL)
	{
		if (message->delivery.count > 0)
			counting->used_until = position_due_later(counting->used_until, message->position);
		if (!message->row->visible)
			return;
		state = state_shown(message, counting->queue, counting->now);
		due = Max(due, message->delivery.retry_at);
		counts->in_flight += state == STATE_IN_FLIGHT;
		if (state == STATE_IN_FLIGHT && message->delivery.received_at < counts->held_since)
		{
			counts->held_since = message->delivery.received_at;
			counts->oldest_holder_pid = message->delivery.holder_pid;
		}
	}
	counts->delayed += state == STATE_DELAYED;
	if (state == STATE_READY)
	{
		counts->ready++;
		counts->ready_since = Min(counts->ready_since, due);
	}
}

static bool
may_have_expired(Store *store, QueueKey queue, TimestampTz now)
{
	MessageCursor cursor;
	Cursor *entries = &cursor.cursor;
	bool found = false;

	message_cursor_open_expiring(&cursor, store, TIME_PAST, now);
	while (!found && cursor_next_entry(entries))
	{
		Row *row = cursor_fetch(entries);

		if (row != NULL)
			message_peek(&cursor.current, row);
		found =
			entries->fetched > MAX_EXPIRED_ROWS || (row != NULL && cursor.current.queue == queue);
	}
	message_cursor_close(&cursor);
	return found;
}

QueueCounts
count_messages(const Destination *queue, Snapshot snapshot, TimestampTz now)
{
	Counting counting = {queue, now, position_rank_start(0), NO_COUNTS};
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	QueueFacts facts = stats_facts(queue->id);
	bool uses_facts = scan_may_use_hints();

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_MESSAGE, unlogged); unlogged++)
	{
		Store *store = table_pair_get(&tables, unlogged);
		bool skips =
			uses_facts && facts.is_use_known && !may_have_expired(store, queue->id.key, now);

		message_visit_queue(store, queue->id.key, skips ? facts.used_until : position_rank_end(0),
							snapshot, count_message, &counting);
	}
	table_pair_close(&tables);

	if (uses_facts)
		stats_note_all_use(queue->id, facts.epoch, counting.used_until);
	return counting.counts;
}

typedef struct TenantCounting
{
	Counting counting;
	HTAB *tenants;
} TenantCounting;

static void
count_for_tenant(void *argument, TimestampTz due, const MessageRow *row)
{
	TenantCounting *all = argument;
	bool has_tenants = all->counting.queue->tenant_property != NULL;
	TenantKey key = has_tenants ? Max(row->tenant_key, TENANT_NONE) : TENANT_NONE;
	TenantCounts *tenant;
	bool found;

	if (!row->row->visible ||
		state_shown(row, all->counting.queue, all->counting.now) == STATE_EXPIRED)
		return;
	tenant = hash_search(all->tenants, &key, HASH_ENTER, &found);
	if (!found)
	{
		Message message;

		message_read(row, &message);
		*tenant = (TenantCounts){
			key, key == TENANT_NONE ? NULL : pg_detoast_datum_copy(message.tenant), NO_COUNTS};
	}
	all->counting.counts = tenant->counts;
	count_message(&all->counting, due, row);
	tenant->counts = all->counting.counts;
}

List *
count_by_tenant(const Destination *queue, Snapshot snapshot, TimestampTz now)
{
	TenantCounting all = {
		{queue, now},
		hash_table("jmsq tenants", sizeof(TenantKey), sizeof(TenantCounts), CurrentMemoryContext)};
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	HASH_SEQ_STATUS status;
	TenantCounts *tenant;
	List *tenants = NIL;

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_MESSAGE, unlogged); unlogged++)
		message_visit_queue(table_pair_get(&tables, unlogged), queue->id.key, position_rank_end(0),
							snapshot, count_for_tenant, &all);
	table_pair_close(&tables);

	hash_seq_init(&status, all.tenants);
	while ((tenant = hash_seq_search(&status)) != NULL)
		tenants = lappend(tenants, tenant);
	return tenants;
}

bool
count_knows_tenant(const Destination *queue, TenantKey tenant)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	TimestampTz unused = TIME_NEVER;
	bool is_known = false;

	for (int unlogged = 0; unlogged < 2; unlogged++)
		for (int rank = 0; rank <= MAX_PRIORITY && !is_known; rank++)
			is_known = message_find_tenant(table_pair_get(&tables, unlogged), queue->id.key, rank,
										   tenant, tenant, TIME_NEVER, &unused) == tenant;
	table_pair_close(&tables);
	return is_known;
}

Length
count_length(TablePair *tables, const Destination *queue, int64 last_id, bool with_own,
			 TimestampTz now)
{
	ScanOptions options = {.purpose = SCAN_LENGTH, .now = now};
	Length length = {0};
	MessageRow *message;
	Scan *scan;

	/* With no snapshot, a message that gets a new row meanwhile could count twice. */
	CommandCounterIncrement();
	options.snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = scan_begin(tables, queue, &options);
	while ((message = scan_next(scan)) != NULL)
	{
		const Row *row = message->row;

		if (!row->gone)
			scan_keep(scan, BLOCKER_NONE);
		if (message->position.id <= last_id &&
			(row->visible ? with_own && TransactionIdIsValid(row->inserter)
						  : !row->gone && !row_is_locked_by_me(row)))
		{
			length.uncommitted++;
			length.last_uncommitted_id = Max(length.last_uncommitted_id, message->position.id);
		}
		if (!row->visible)
			continue;
		length.rows++;
		length.expired += state_shown(message, queue, now) == STATE_EXPIRED;
	}
	scan_end(scan);
	UnregisterSnapshot(options.snapshot);
	return length;
}
