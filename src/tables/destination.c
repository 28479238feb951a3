/*
 * destination.c
 *	  The rows that describe queues, topics and subscriptions.
 *
 * Transactions that first use a name at the same time each add a row.  Of several rows with one
 * key, a queue's counts before a topic's, since it may hold messages, and then the latest revision.
 * The next change replaces them all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/digest.h"
#include "base/name.h"
#include "base/pattern.h"
#include "store/catalog.h"
#include "store/invalidation.h"
#include "tables/destination.h"
#include "tables/membership.h"
#include "tables/setting.h"
#include "tables/tenant_limit.h"

/* What a removed subscription's row has as its kind and route.  No topic's routes lead to it. */
#define TOMBSTONE_KIND 'x'
#define TOMBSTONE_ROUTE 0

static int64 route_of(const char *topic);

QueueId
destination_id(const char *name)
{
	return (QueueId){name_key(name), store_installation()};
}

const char *
destination_kind_name(DestinationKind kind)
{
	return kind == KIND_QUEUE ? "queue" : kind == KIND_TOPIC ? "topic" : "subscription";
}

Destination *
destination_new(const char *name, DestinationKind kind)
{
	Destination *destination = palloc(sizeof(Destination));

	*destination = (Destination){
		.id = destination_id(name),
		.name = pstrdup(name),
		.kind = kind,
		.max_deliveries = name_is_dead_letter_queue(name) ? 0 : MAX_DELIVERIES_UNSET,
		.redelivery_multiplier = 2,
		.max_redelivery_delay_ms = SECS_PER_HOUR * INT64CONST(1000),
		.dedupe_window_ms = SECS_PER_DAY * INT64CONST(1000),
		.rate_period_ms = DEFAULT_RATE_PERIOD_MS,
		.shared = true,
	};
	return destination;
}

static char *
copy_string(const char *string)
{
	return string == NULL ? NULL : pstrdup(string);
}

Destination *
destination_copy(const Destination *destination)
{
	Destination *copy = palloc(sizeof(Destination));
	Size attached_size = destination->attached_count * sizeof(int64);

	*copy = *destination;
	copy->name = pstrdup(destination->name);
	copy->dead_letter_queue = copy_string(destination->dead_letter_queue);
	copy->expiry_queue = copy_string(destination->expiry_queue);
	copy->last_value_property = copy_string(destination->last_value_property);
	copy->tenant_property = copy_string(destination->tenant_property);
	copy->topic = copy_string(destination->topic);
	copy->selector = copy_string(destination->selector);
	copy->reach = copy_string(destination->reach);
	if (attached_size > 0)
		copy->attached = memcpy(palloc(attached_size), destination->attached, attached_size);
	return copy;
}

void
destination_free(Destination *copy)
{
	void *parts[] = {copy->name,
					 copy->dead_letter_queue,
					 copy->expiry_queue,
					 copy->last_value_property,
					 copy->tenant_property,
					 copy->topic,
					 copy->selector,
					 copy->reach,
					 copy->attached_count > 0 ? copy->attached : NULL,
					 copy};

	for (size_t i = 0; i < lengthof(parts); i++)
		if (parts[i] != NULL)
			pfree(parts[i]);
}

void
destination_spell_out_defaults(Destination *destination)
{
	if (destination->max_deliveries == MAX_DELIVERIES_UNSET)
		destination->max_deliveries = DEFAULT_MAX_DELIVERIES;
	if (destination->kind == KIND_TOPIC || destination->transient)
		destination->dead_letter_queue = NULL;
	else if (destination->dead_letter_queue == NULL)
		destination->dead_letter_queue = name_dead_letter_queue(destination->name);
}

static bool
is_tombstone(const CatalogRow *row)
{
	return DatumGetChar(row->columns.values[DESTINATION_KIND]) == TOMBSTONE_KIND;
}

static DestinationKind
kind_of(const CatalogRow *row)
{
	return is_tombstone(row)
			   ? KIND_SUBSCRIPTION
			   : (DestinationKind) DatumGetChar(row->columns.values[DESTINATION_KIND]);
}

static bool
outranks(const CatalogRow *a, const CatalogRow *b)
{
	if (kind_of(a) != kind_of(b))
		return kind_of(a) == KIND_QUEUE;
	return catalog_int64(a, DESTINATION_REVISION) > catalog_int64(b, DESTINATION_REVISION);
}

/* With no snapshot, this is a read for a change. */
static Destination *
from_row(const CatalogRow *row, Snapshot snapshot)
{
	const Datum *values = row->columns.values;
	Destination *destination = palloc(sizeof(Destination));

	*destination = (Destination){
		.id = {catalog_int64(row, CATALOG_KEY), store_installation()},
		.name = catalog_string(row, DESTINATION_NAME),
		.kind = kind_of(row),
		.transient = row->unlogged,
		.revision = catalog_int64(row, DESTINATION_REVISION),
		.paused = DatumGetBool(values[DESTINATION_PAUSED]),
		.row_id = catalog_int64(row, CATALOG_ROW_ID),
		.max_deliveries = MAX_DELIVERIES_UNSET,
		.rate_period_ms = DEFAULT_RATE_PERIOD_MS,
		.has_tenant_limits = !row->columns.nulls[DESTINATION_HAS_TENANT_LIMITS],
		.topic = catalog_string(row, DESTINATION_TOPIC),
		.route = columns_int64_or(&row->columns, DESTINATION_ROUTE, 0),
		.selector = catalog_string(row, DESTINATION_SELECTOR),
		.shared = DatumGetBool(values[DESTINATION_SHARED]),
		.no_local = DatumGetBool(values[DESTINATION_NO_LOCAL]),
		.is_removed = is_tombstone(row),
	};
	if (destination->is_removed)
		destination->route = route_of(destination->topic);
	for (SettingId id = 0; id < SETTING_COUNT; id++)
		if (!row->columns.nulls[setting_table[id].column])
			setting_set(destination, id, (NullableDatum){values[setting_table[id].column], false});
	if (destination->transient || destination->kind == KIND_SUBSCRIPTION)
		membership_read(destination, snapshot);
	return destination;
}

/* Takes rows in which those with one key are adjacent, and gives a destination for each key. */
static List *
merge_rows(List *rows, Snapshot snapshot)
{
	const CatalogRow *best = NULL;
	List *destinations = NIL;

	foreach_ptr (const CatalogRow, row, rows)
	{
		if (!row->exists)
			continue;
		if (best != NULL && catalog_int64(best, CATALOG_KEY) != catalog_int64(row, CATALOG_KEY))
		{
			destinations = lappend(destinations, from_row(best, snapshot));
			best = NULL;
		}
		if (best == NULL || outranks(row, best))
			best = row;
	}
	return best == NULL ? NIL : lappend(destinations, from_row(best, snapshot));
}

/* Frees the rows, and unregisters the snapshot that they were read under. */
static List *
finish_read(List *rows, Snapshot snapshot)
{
	List *destinations = merge_rows(rows, snapshot);

	UnregisterSnapshot(snapshot);
	list_free_deep(rows);
	return destinations;
}

/* Gives false if a change has committed since the snapshot was taken. */
static bool
try_read(QueueKey key, Destination **destination)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows = catalog_find(STORE_DESTINATION, key, snapshot);
	TransactionId changer = catalog_changer(rows);
	TransactionId inserter = InvalidTransactionId;
	bool is_current = true;
	List *found;

	foreach_ptr (const CatalogRow, row, rows)
	{
		is_current &= !row->is_outdated;
		if (TransactionIdIsValid(row->inserter))
			inserter = row->inserter;
	}
	found = finish_read(rows, snapshot);
	*destination = found == NIL ? NULL : linitial(found);
	if (*destination != NULL)
	{
		(*destination)->inserter = inserter;
		(*destination)->changer = changer;
	}
	return is_current;
}

Destination *
destination_read(QueueKey key)
{
	Destination *destination;

	while (!try_read(key, &destination))
		CHECK_FOR_INTERRUPTS();
	return destination;
}

List *
destination_read_tombstones(void)
{
	Snapshot snapshot = catalog_snapshot();

	return finish_read(catalog_read(STORE_DESTINATION, DESTINATION_ROUTE, TOMBSTONE_ROUTE,
									TOMBSTONE_ROUTE, snapshot),
					   snapshot);
}

List *
destination_read_all(void)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows = catalog_read(STORE_DESTINATION, CATALOG_KEY, PG_INT64_MIN, PG_INT64_MAX, snapshot);

	return finish_read(rows, snapshot);
}

int64
destination_longest_retention(void)
{
	TablePair tables = table_pair_open(STORE_DESTINATION, AccessShareLock);
	IndexKey key = {1, {(AttrNumber) setting_table[SETTING_RETENTION_MS].column}};
	int64 longest = 0;

	for (int unlogged = 0; unlogged < 2 && store_is_readable(tables.id, unlogged); unlogged++)
	{
		const int64 *entry;
		Cursor cursor;

		cursor_open(&cursor, table_pair_get(&tables, unlogged), &key, NULL);
		cursor.direction = BackwardScanDirection;
		cursor_seek_keys(&cursor, 1, &(int64){longest + 1}, &(int64){PG_INT64_MAX});
		while ((entry = cursor_next_key(&cursor)) != NULL && cursor_fetch(&cursor) == NULL)
			;
		if (entry != NULL)
			longest = *entry;
		cursor_close(&cursor);
	}
	table_pair_close(&tables);
	return longest;
}

List *
destination_list_ids(void)
{
	List *rows = catalog_read(STORE_DESTINATION, CATALOG_KEY, PG_INT64_MIN, PG_INT64_MAX, NULL);
	ListCell *cell;

	foreach (cell, rows)
	{
		QueueId *id = palloc(sizeof(QueueId));

		*id = (QueueId){catalog_int64(lfirst(cell), CATALOG_KEY), store_installation()};
		lfirst(cell) = id;
	}
	return rows;
}

DestinationRows
destination_read_for_change(QueueKey key)
{
	DestinationRows result = {.rows = catalog_read_for_change(STORE_DESTINATION, key)};
	List *current = merge_rows(result.rows, NULL);

	result.current = current == NIL ? NULL : linitial(current);
	foreach_ptr (const CatalogRow, row, result.rows)
	{
		if (result.current != NULL && row->exists && TransactionIdIsValid(row->inserter))
			result.current->inserter = row->inserter;
		if (!TransactionIdIsValid(row->changer))
			continue;
		if (row->exists || catalog_int64(row, DESTINATION_REVISION) > 0)
			result.changer = row->changer;
		else
			result.creator = row->changer;
		if (!row->exists)
		{
			if (kind_of(row) == KIND_TOPIC)
				result.topic_maker = row->changer;
			result.becoming_queue |= kind_of(row) == KIND_QUEUE;
			result.becoming_subscription |= kind_of(row) == KIND_SUBSCRIPTION;
		}
	}
	return result;
}

/*
 * A subscription is indexed by its route.  For a plain topic that is the name's digest.  For a
 * pattern it is a digest of the words before the first wildcard and of those after the last.
 */
static int64
pattern_route(const char *head, int head_length, const char *tail)
{
	return digest_string(digest_text(1, head, head_length), tail);
}

static int64
route_of(const char *topic)
{
	int head = (int) strcspn(topic, "*#");
	const char *tail = topic + strlen(topic);

	if (topic[head] == '\0')
		return digest_string(0, topic);
	while (tail[-1] != '*' && tail[-1] != '#')
		tail--;
	return pattern_route(topic, Max(head - 1, 0), *tail == '.' ? tail + 1 : tail);
}

static List *
read_with_coming(int column, int64 first, int64 last)
{
	Snapshot snapshot = catalog_snapshot();
	List *rows =
		catalog_read_with_coming(STORE_DESTINATION, (AttrNumber) column, first, last, snapshot);

	UnregisterSnapshot(snapshot);
	return rows;
}

KeySet
destination_read_route(int64 route, bool *is_growing)
{
	List *rows = read_with_coming(DESTINATION_ROUTE, route, route);
	KeySet set = {palloc(list_length(rows) * sizeof(QueueKey)), 0};

	foreach_ptr (const CatalogRow, row, rows)
	{
		if (row->exists)
			set.keys[set.count++] = catalog_int64(row, CATALOG_KEY);
		else
			*is_growing = true;
	}
	list_free_deep(rows);
	return set;
}

static void
add_key(KeySet *set, int64 key)
{
	set->keys = repalloc(set->keys, (set->count + 1) * sizeof(int64));
	set->keys[set->count++] = key;
}

KeySet
destination_routes(const char *topic)
{
	KeySet routes = {palloc(0), 0};
	int length = (int) strlen(topic);

	add_key(&routes, route_of(topic));

	/* Try each run of leading words with each run of trailing ones.  Either can be empty. */
	for (int head = 0; head <= length; head++)
	{
		if (head > 0 && head < length && topic[head] != '.')
			continue;
		for (int tail = head; tail <= length; tail++)
			if (tail == 0 || tail == length || topic[tail - 1] == '.')
				add_key(&routes, pattern_route(topic, head, topic + tail));
	}
	return routes;
}

KeySet
destination_read_coming_subscribers(const char *topic)
{
	KeySet routes = destination_routes(topic);
	KeySet set = {palloc(0), 0};

	for (int i = 0; i < routes.count; i++)
		foreach_ptr (const CatalogRow, row,
					 read_with_coming(DESTINATION_ROUTE, routes.keys[i], routes.keys[i]))
			if (!row->exists && pattern_matches(catalog_string(row, DESTINATION_TOPIC), topic))
				add_key(&set, catalog_int64(row, CATALOG_KEY));
	return set;
}

KeySet
destination_read_recording_topics(const char *pattern)
{
	QueueKey key = name_key(pattern);
	List *rows = pattern_has_wildcard(pattern)
					 ? read_with_coming(setting_table[SETTING_RETENTION_MS].column, 1, PG_INT64_MAX)
					 : read_with_coming(CATALOG_KEY, key, key);
	KeySet set = {palloc(0), 0};

	foreach_ptr (const CatalogRow, row, rows)
		if (kind_of(row) == KIND_TOPIC &&
			pattern_matches(pattern, catalog_string(row, DESTINATION_NAME)))
			add_key(&set, catalog_int64(row, CATALOG_KEY));
	return set;
}

static void
insert_row(const Destination *destination)
{
	bool has_route = destination->topic != NULL && !destination->is_removed;
	Columns row;

	catalog_set_string(&row, DESTINATION_NAME, destination->name);
	columns_set(
		&row, DESTINATION_KIND,
		CharGetDatum((char) (destination->is_removed ? TOMBSTONE_KIND : destination->kind)));
	columns_set(&row, DESTINATION_REVISION, Int64GetDatum(destination->revision));
	columns_set(&row, DESTINATION_PAUSED, BoolGetDatum(destination->paused));
	for (SettingId id = 0; id < SETTING_COUNT; id++)
	{
		NullableDatum value = setting_get(destination, id);

		columns_set_if(&row, setting_table[id].column, value.value, !value.isnull);
	}
	row.nulls[DESTINATION_MAX_DELIVERIES] = destination->max_deliveries == MAX_DELIVERIES_UNSET;
	columns_set_if(&row, DESTINATION_HAS_TENANT_LIMITS, BoolGetDatum(true),
				   destination->has_tenant_limits);
	catalog_set_string(&row, DESTINATION_TOPIC, destination->topic);
	columns_set_if(&row, DESTINATION_ROUTE,
				   Int64GetDatum(has_route ? route_of(destination->topic) : TOMBSTONE_ROUTE),
				   destination->topic != NULL);
	catalog_set_string(&row, DESTINATION_SELECTOR, destination->selector);
	columns_set(&row, DESTINATION_SHARED, BoolGetDatum(destination->shared));
	columns_set(&row, DESTINATION_NO_LOCAL, BoolGetDatum(destination->no_local));
	catalog_insert(STORE_DESTINATION, destination->transient, destination->id.key, &row);
}

/* For a destination that comes or goes. */
static void
announce_with_route(const Destination *destination)
{
	invalidation_announce_change(destination->id.key);
	if (destination->kind == KIND_SUBSCRIPTION)
		invalidation_announce_change(invalidation_key_of_route(route_of(destination->topic)));
}

void
destination_insert(const Destination *destination)
{
	insert_row(destination);
	if (destination->kind == KIND_SUBSCRIPTION)
		announce_with_route(destination);
	else
		invalidation_announce_creation(destination->id.key);
}

void
destination_replace(const DestinationRows *old, Destination *destination)
{
	catalog_delete_all(STORE_DESTINATION, old->rows);
	destination->revision++;
	insert_row(destination);
	invalidation_announce_change(destination->id.key);
}

void
destination_delete(const DestinationRows *old)
{
	catalog_delete_all(STORE_DESTINATION, old->rows);
	membership_delete(old->current);
	tenant_limit_delete_all(old->current);
	announce_with_route(old->current);
}

void
destination_hand_over(const DestinationRows *old, Destination *replacement)
{
	const Destination *current = old->current;

	for (SettingId id = 0; id < SETTING_COUNT; id++)
		setting_set(replacement, id, setting_get(current, id));
	replacement->paused = current->paused;
	replacement->has_tenant_limits = current->has_tenant_limits;
	if (replacement->transient != current->transient)
		tenant_limit_move_all(replacement);

	catalog_delete_all(STORE_DESTINATION, old->rows);
	membership_delete(current);
	announce_with_route(current);
}
