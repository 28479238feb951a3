/*
 * effects.c
 *	  What this transaction has done to each queue, to be announced when it ends.
 *
 * There is one record for each queue and nesting level, however many messages are involved.  When
 * the level ends, waiters are woken and the worker is told; it sends the NOTIFY, so a sender never
 * takes the notify lock and can be prepared.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "base/hash.h"
#include "session/effects.h"
#include "shmem/hint.h"
#include "shmem/prepared.h"
#include "shmem/waiter.h"
#include "shmem/worker_state.h"

typedef struct Record
{
	QueueId id;
	int level;
	struct Record *older; /* the next on the stack, whose level is no deeper */
	struct Record *outer; /* the same queue's, at a shallower level */
	Effects effects;
} Record;

typedef struct IndexEntry
{
	QueueId id;
	Record *innermost;
} IndexEntry;

/* Both are in TopTransactionContext.  The index is built when the stack grows tall. */
static Record *stack = NULL;
static HTAB *by_queue = NULL;

#define MAX_UNINDEXED 16

/* This transaction has changed the tables by SQL, in ways that it cannot list. */
static bool distrusts_hints = false;

static void
index_record(HTAB *index, Record *record)
{
	bool found;
	IndexEntry *entry = hash_search(index, &record->id, HASH_ENTER, &found);

	if (!found || entry->innermost == NULL || entry->innermost->level < record->level)
		entry->innermost = record;
}

static void
build_index(void)
{
	HTAB *index =
		hash_table("jmsq effects", sizeof(QueueId), sizeof(IndexEntry), TopTransactionContext);

	for (Record *record = stack; record != NULL; record = record->older)
		index_record(index, record);
	by_queue = index;
}

static Record *
find_innermost(QueueId id)
{
	int height = 0;
	IndexEntry *entry;

	if (by_queue == NULL)
	{
		for (Record *record = stack; record != NULL; record = record->older, height++)
			if (queue_id_equal(record->id, id))
				return record;
		if (height >= MAX_UNINDEXED)
			build_index();
		return NULL;
	}
	entry = hash_search(by_queue, &id, HASH_FIND, NULL);
	return entry == NULL ? NULL : entry->innermost;
}

Effects *
effects_of(QueueId id)
{
	int level = GetCurrentTransactionNestLevel();
	Record *outer;
	Record *record;

	if (stack != NULL && stack->level == level && queue_id_equal(stack->id, id))
		return &stack->effects;
	outer = find_innermost(id);
	if (outer != NULL && outer->level == level)
		return &outer->effects;

	record = MemoryContextAlloc(TopTransactionContext, sizeof(Record));
	*record = (Record){id, level, stack, outer, {.change.maintain_at = TIME_NEVER}};
	if (by_queue != NULL)
		index_record(by_queue, record);
	stack = record;
	return &record->effects;
}

bool
effects_exist(void)
{
	return stack != NULL;
}

List *
effects_list_added_to(void)
{
	List *ids = NIL;

	for (Record *record = stack; record != NULL; record = record->older)
		if (record->effects.change.added > 0)
			ids = lappend(ids, &record->id);
	return ids;
}

void
effects_touch(Effects *effects, bool unlogged, const Span *span)
{
	Span *spans = effects->spans[unlogged];
	int *count = &effects->span_count[unlogged];
	Span *nearest = spans;

	for (int i = 1; i < *count; i++)
		if (span_distance(&spans[i], span) < span_distance(nearest, span))
			nearest = &spans[i];
	if (*count == MAX_TOUCHED_SPANS || (*count > 0 && span_is_near(nearest, span)))
		span_cover(nearest, span);
	else
		spans[(*count)++] = *span;
}

void
effects_plan_maintenance(Effects *effects, TimestampTz time)
{
	effects->change.maintain_at = Min(effects->change.maintain_at, time);
}

Growth
effects_growth(QueueId id)
{
	Growth growth = {0};

	for (Record *record = find_innermost(id); record != NULL; record = record->outer)
	{
		growth.net += record->effects.change.added - record->effects.change.removed;
		growth.booked += record->effects.change.booked.rows;
	}
	return growth;
}

void
effects_before_commit(void)
{
	for (Record *record = stack; record != NULL; record = record->older)
		if (record->effects.change.removed > 0)
			record->effects.change.committing_at = segment_clock();
}

static void
discard(Record *record)
{
	if (by_queue != NULL)
		((IndexEntry *) hash_search(by_queue, &record->id, HASH_FIND, NULL))->innermost =
			record->outer;
	pfree(record);
}

static QueueChange
change_after_abort(const Effects *effects)
{
	QueueChange change = {.maintain_at = effects->locked > 0 ? TIME_PAST : TIME_NEVER};

	change.counters[COUNTER_DELIVERED] = effects->change.counters[COUNTER_DELIVERED];
	change.counters[COUNTER_REDELIVERED] = effects->change.counters[COUNTER_REDELIVERED];
	change.deliveries.waited_usecs = effects->change.deliveries.waited_usecs;
	return change;
}

void
effects_settle(Effects *effects, TimestampTz received_at)
{
	effects->change.deliveries.settled++;
	effects->change.deliveries.worked_usecs +=
		(double) (GetCurrentTransactionStartTimestamp() - received_at);
}

/* A settlement counts to the transaction's end; effects_settle() has counted to its start. */
static QueueChange
change_after_commit(const Effects *effects)
{
	QueueChange change = effects->change;

	if (change.deliveries.settled > 0)
		change.deliveries.worked_usecs +=
			(double) change.deliveries.settled *
			(double) (segment_clock() - GetCurrentTransactionStartTimestamp());
	return change;
}

/*
 * Deliveries count whatever becomes of the transaction.  The rest waits for its end.  Maintenance
 * that first looks after the commit finds new rows, but no trace of a delete or of a change to the
 * queue, such as a resume.  So what those free is announced.
 */
static void
defer(QueueId id, const Effects *effects)
{
	QueueChange change = change_after_commit(effects);

	change.notify = effects->ready > (change.removed > 0 ? 0 : change.added);
	change.counters[COUNTER_DELIVERED] = change.counters[COUNTER_REDELIVERED] = 0;
	change.deliveries.waited_usecs = 0;
	change.maintain_at = TIME_NEVER;
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		prepared_defer(id, &change);
}

/* After an abort or a prepare, the queue's maintenance finds out what has become receivable. */
static void
announce(const Record *record, Outcome outcome)
{
	const Effects *effects = &record->effects;
	QueueChange change =
		outcome == OUTCOME_COMMIT ? change_after_commit(effects) : change_after_abort(effects);
	int64 wake = outcome == OUTCOME_COMMIT	? effects->ready
				 : outcome == OUTCOME_ABORT ? effects->locked
											: 0;

	if (outcome == OUTCOME_ABORT)
	{
		change.deliveries.failed = change.counters[COUNTER_DELIVERED];
		change.booked = effects->change.booked;
	}
	if (outcome == OUTCOME_PREPARE)
	{
		defer(record->id, effects);
		change.maintain_at = TIME_PAST;
	}
	change.notify = outcome == OUTCOME_COMMIT && effects->ready > 0;

	if (effects->distrusts_hints)
		hint_forget(&record->id);
	if (wake > 0)
		waiter_wake(record->id, wake);
	if (effects->dropped && outcome == OUTCOME_COMMIT)
	{
		stats_forget(record->id);
		if (change.added == 0)
			return;
	}
	if (change.maintain_at != TIME_NEVER)
		for (int unlogged = 0; unlogged < 2; unlogged++)
			for (int i = 0; i < effects->span_count[unlogged]; i++)
				hint_reopen_for_maintenance(record->id, unlogged, &effects->spans[unlogged][i]);
	stats_apply(record->id, &change);
}

void
effects_distrust_hints(void)
{
	distrusts_hints = true;
	hint_forget(NULL);
}

void
effects_distrust_queue(QueueId id)
{
	Effects *effects = effects_of(id);

	hint_forget(&id);
	effects->distrusts_hints = true;
	effects->locked++;
	effects->ready++;
	effects_plan_maintenance(effects, TIME_PAST);
}

void
effects_finish(int level, Outcome outcome)
{
	if (distrusts_hints)
	{
		hint_forget(NULL);
		waiter_wake_database();
		worker_state_plan(TASK_SWEEP, TIME_PAST);
		distrusts_hints = level > 1;
	}
	while (stack != NULL && stack->level >= level)
	{
		Record *record = stack;

		stack = record->older;
		announce(record, outcome);
		discard(record);
	}
	if (level == 1)
		by_queue = NULL;
}

static void
absorb(Effects *into, const Effects *from)
{
	for (int i = 0; i < COUNTER_COUNT; i++)
		into->change.counters[i] += from->change.counters[i];
	stats_add_deliveries(&into->change.deliveries, &from->change.deliveries);
	into->change.added += from->change.added;
	into->change.removed += from->change.removed;
	stats_add_booking(&into->change.booked, from->change.booked);
	effects_plan_maintenance(into, from->change.maintain_at);
	into->ready += from->ready;
	into->locked += from->locked;
	into->dropped |= from->dropped;
	into->distrusts_hints |= from->distrusts_hints;
	for (int unlogged = 0; unlogged < 2; unlogged++)
		for (int i = 0; i < from->span_count[unlogged]; i++)
			effects_touch(into, unlogged, &from->spans[unlogged][i]);
}

void
effects_hand_to_parent(int level)
{
	Record **link = &stack;

	while (*link != NULL && (*link)->level >= level)
	{
		Record *record = *link;

		if (record->outer != NULL && record->outer->level == level - 1)
		{
			absorb(&record->outer->effects, &record->effects);
			*link = record->older;
			discard(record);
		}
		else
		{
			record->level = level - 1;
			link = &record->older;
		}
	}
}
