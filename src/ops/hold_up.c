/*
 * hold_up.c
 *	  Counts a queue's messages by what holds them up.
 *
 * The effort is bounded.  So that a long backlog hides as little as possible, the rows that are due
 * and those that are not have a budget each, and the head of every priority is read in any case.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/hash.h"
#include "engine/lookup.h"
#include "ops/explain.h"
#include "ops/hold_up.h"
#include "ops/remedy.h"
#include "store/catalog.h"

/* A priority gets this part of the effort even if the budget is spent. */
#define LEAST_SHARE 50

/* What it costs to find the message that a group waits for, in rows read. */
#define LOOKUP_EFFORT 20

typedef struct CauseEntry
{
	int64 id;
	Obstacle obstacle;
} CauseEntry;

typedef struct Census
{
	TablePair tables;
	Judge judge;
	Snapshot snapshot;
	int64 effort;
	bool stops_at_free; /* reads only what is due, up to a message that a receive could take */
	HTAB *causes;
	CauseEntry *cause; /* that is being looked up */
	HoldUps *result;
} Census;

static void
set_example(HoldUp *hold_up, const Census *census, const MessageRow *row, const Verdict *verdict,
			bool is_for_one)
{
	const Destination *queue = census->judge.queue;
	const char *detail = explain_verdict(queue, row, verdict);
	const char *remedy = remedy_for(queue, row, verdict, is_for_one);
	MemoryContext context = GetMemoryChunkContext(census->result);

	if (hold_up->detail != NULL)
	{
		pfree(hold_up->detail);
		pfree(hold_up->remedy);
	}
	hold_up->id = row->position.id;
	hold_up->detail = MemoryContextStrdup(context, detail);
	hold_up->remedy = MemoryContextStrdup(context, remedy);
}

static bool
judge_cause(void *argument, const Destination *queue, MessageRow *row)
{
	Census *census = argument;
	Verdict verdict;

	if (!obstacle_judge(&census->judge, row, &verdict))
		return true;
	census->cause->obstacle = verdict.obstacle;
	if (census->result->behind[verdict.obstacle].detail == NULL)
		set_example(&census->result->behind[verdict.obstacle], census, row, &verdict, true);
	return false;
}

/* A cause that has just gone, or is not committed, is filed under OBSTACLE_GROUP. */
static HoldUp *
find_behind(Census *census, const MessageRow *row, const Verdict *verdict)
{
	int64 id = obstacle_group_cause(verdict);
	HoldUp *hold_up;
	bool is_known;

	census->cause = hash_search(census->causes, &id, HASH_ENTER, &is_known);
	if (!is_known)
	{
		census->judge.effort += LOOKUP_EFFORT;
		census->cause->obstacle = OBSTACLE_GROUP;
		lookup_message(&census->tables, census->judge.queue, id, false, census->snapshot,
					   judge_cause, census);
	}
	hold_up = &census->result->behind[census->cause->obstacle];
	if (hold_up->detail == NULL)
		set_example(hold_up, census, row, verdict, true);
	return hold_up;
}

static TimestampTz
waiting_since(const MessageRow *row, const Verdict *verdict)
{
	if (verdict->state == STATE_READY)
		return Max(row->position.due, row->delivery.retry_at);
	return row->delivery.received_at != 0 ? row->delivery.received_at : TIME_NEVER;
}

static void
count_row(Census *census, MessageRow *row)
{
	Verdict verdict;
	HoldUp *hold_up;
	TimestampTz since;

	if (!row->row->visible || !obstacle_judge(&census->judge, row, &verdict))
		return;
	since = waiting_since(row, &verdict);
	if (verdict.obstacle == OBSTACLE_GROUP)
		hold_up = find_behind(census, row, &verdict);
	else
	{
		bool waits_for_time =
			verdict.obstacle == OBSTACLE_RETRY || verdict.obstacle == OBSTACLE_DELAY;

		/* The example is the next to be due, or else the one that has waited longest. */
		hold_up = &census->result->own[verdict.obstacle];
		if (hold_up->messages == 0 ||
			(waits_for_time ? verdict.until < hold_up->until : since < hold_up->since))
			set_example(hold_up, census, row, &verdict, false);
	}
	hold_up->messages++;
	hold_up->since = Min(hold_up->since, since);
	hold_up->until = Min(hold_up->until, verdict.until);
}

static bool
is_answered(const Census *census)
{
	return census->stops_at_free && census->result->own[OBSTACLE_NONE].messages > 0;
}

/* Gives false if it stopped short.  Rows that are dead do not count, or they could hide all. */
static bool
count_span(Census *census, Store *store, Position first, Position last, int64 stop_at)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "jmsq hold-up", ALLOCSET_DEFAULT_SIZES);
	MessageCursor cursor;
	MessageRow *row;

	message_cursor_open(&cursor, store, NULL, census->snapshot);
	message_cursor_seek(&cursor, census->judge.queue->id.key, &first, &last);
	while ((row = message_cursor_next(&cursor)) != NULL && census->judge.effort < stop_at &&
		   !is_answered(census))
	{
		MemoryContextSwitchTo(scratch);
		count_row(census, row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	message_cursor_close(&cursor);
	MemoryContextDelete(scratch);
	return row == NULL;
}

/* The rows that are due, or the others.  Gives false if some were not read. */
static bool
count_part(Census *census, bool is_due)
{
	int64 stop_at = census->judge.effort + census->effort;
	bool is_whole = true;

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_MESSAGE, unlogged); unlogged++)
	{
		Store *store = table_pair_get(&census->tables, unlogged);

		for (int rank = 0; rank <= MAX_PRIORITY && !message_table_is_unused(store); rank++)
		{
			Position first = position_rank_start(rank);
			Position last = position_rank_end(rank);

			if (is_due)
				last.due = census->judge.now;
			else
				first.due = census->judge.now + 1;
			stop_at = Max(stop_at, census->judge.effort + census->effort / LEAST_SHARE);
			is_whole &= count_span(census, store, first, last, stop_at);
		}
	}
	return is_whole;
}

static HoldUps *
take_census(const Destination *queue, int64 effort, bool stops_at_free)
{
	HoldUps *result = palloc(sizeof(HoldUps));
	Census census = {.tables = table_pair_open(STORE_MESSAGE, AccessShareLock),
					 .effort = effort,
					 .stops_at_free = stops_at_free,
					 .result = result};
	bool has_all_due;
	bool has_all_later;

	census.snapshot = catalog_snapshot();
	census.judge = obstacle_begin(&census.tables, queue, segment_clock());
	census.causes =
		hash_table("jmsq causes", sizeof(int64), sizeof(CauseEntry), CurrentMemoryContext);
	for (int i = 0; i < OBSTACLE_COUNT; i++)
		result->own[i] = result->behind[i] = (HoldUp){.since = TIME_NEVER, .until = TIME_NEVER};

	has_all_due = count_part(&census, true);
	has_all_later = !stops_at_free && count_part(&census, false);
	for (int i = 0; i < OBSTACLE_COUNT; i++)
		result->is_partial[i] = !has_all_due;
	result->is_partial[OBSTACLE_DELAY] = !has_all_later;
	result->is_partial[OBSTACLE_RETRY] |= !has_all_later;

	hash_destroy(census.causes);
	obstacle_end(&census.judge);
	UnregisterSnapshot(census.snapshot);
	table_pair_close(&census.tables);
	return result;
}

HoldUps *
hold_up_count(const Destination *queue, int64 effort)
{
	return take_census(queue, effort, false);
}

/* Those behind a message that is ready too are held up by what holds that one up. */
Obstacle
hold_up_main(const Destination *queue)
{
	const HoldUps *hold_ups = take_census(queue, HOLD_UP_QUICK, true);
	int64 held[OBSTACLE_COUNT] = {0};
	Obstacle most = OBSTACLE_NONE;

	for (int i = 0; i < OBSTACLE_COUNT; i++)
	{
		bool is_ready = i >= OBSTACLE_PAUSED;

		held[is_ready ? i : OBSTACLE_GROUP] +=
			hold_ups->behind[i].messages + (is_ready ? hold_ups->own[i].messages : 0);
	}
	for (int i = 0; i < OBSTACLE_NONE && held[OBSTACLE_NONE] == 0; i++)
		if (held[i] > held[most])
			most = i;
	return most;
}
