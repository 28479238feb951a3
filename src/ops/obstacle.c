/*
 * obstacle.c
 *	  Judges what keeps a message from being delivered.
 *
 * It has no rules of its own, but asks what a receive asks: the message's state, its group, the
 * limits.  jmsq.explain, jmsq.diagnose, jmsq.health and the view jmsq.flow all go by its verdicts.
 */
#include "postgres.h"

#include "base/hash.h"
#include "ops/obstacle.h"
#include "queue/last_value.h"
#include "session/pending.h"

/* What it costs to ask about a last value, and about a group or a tenant, in rows read. */
#define LAST_VALUE_EFFORT 10
#define INQUIRY_EFFORT 40

typedef struct GroupEntry
{
	int64 group;
	GroupWait wait; /* its front_id is never 0 */
} GroupEntry;

typedef struct TenantEntry
{
	TenantKey tenant;
	Limited limited;
} TenantEntry;

Judge
obstacle_begin(TablePair *tables, const Destination *queue, TimestampTz now)
{
	return (Judge){
		tables, queue, now,
		hash_table("jmsq groups", sizeof(int64), sizeof(GroupEntry), CurrentMemoryContext),
		hash_table("jmsq tenants", sizeof(TenantKey), sizeof(TenantEntry), CurrentMemoryContext)};
}

void
obstacle_end(Judge *judge)
{
	hash_destroy(judge->groups);
	hash_destroy(judge->tenants);
}

bool
obstacle_is_between_attempts(const MessageRow *row, TimestampTz now)
{
	const Delivery *delivery = &row->delivery;
	TimestampTz ready_at = Max(row->position.due, delivery->retry_at);
	Message message;

	if (ready_at <= now || (delivery->count == 0 && delivery->received_at == 0))
		return false;
	message_read(row, &message);
	return ready_at != message.deliver_at;
}

static bool
found(Verdict *verdict, Obstacle obstacle, TimestampTz until)
{
	verdict->obstacle = obstacle;
	verdict->until = until;
	return true;
}

static bool
judge_holder(const MessageRow *row, Verdict *verdict)
{
	bool is_in_flight = verdict->state == STATE_IN_FLIGHT;
	Hold hold = row->delivery.hold;

	return (is_in_flight || TransactionIdIsValid(row->row->locker)) &&
		   found(verdict, OBSTACLE_HOLDER, is_in_flight && hold_is_lease(hold) ? hold : TIME_NEVER);
}

static bool
judge_time(const Judge *judge, const MessageRow *row, Verdict *verdict)
{
	Blocker blocker;
	MessageState state = state_of(row, judge->queue, judge->now, &blocker);
	bool has_failed = row->delivery.count > 0 && obstacle_is_between_attempts(row, judge->now);

	if (state == STATE_EXHAUSTED)
		return found(verdict, OBSTACLE_RETRY, TIME_NEVER);
	return state == STATE_DELAYED &&
		   found(verdict, has_failed ? OBSTACLE_RETRY : OBSTACLE_DELAY, blocker.until);
}

static bool
judge_group(Judge *judge, const MessageRow *row, Verdict *verdict)
{
	GroupEntry *entry;
	bool is_known;

	if (row->group == 0)
		return false;
	entry = hash_search(judge->groups, &row->group, HASH_ENTER, &is_known);
	if (!is_known)
	{
		judge->effort += INQUIRY_EFFORT;
		entry->wait = group_wait(judge->tables, judge->queue, row, judge->now);
		if (entry->wait.front_id == 0)
			entry->wait.front_id = row->position.id;
	}
	verdict->group = entry->wait;
	return (entry->wait.held_id != 0 || entry->wait.front_id != row->position.id) &&
		   found(verdict, OBSTACLE_GROUP, entry->wait.until);
}

static Limited
find_limit(Judge *judge, const MessageRow *row)
{
	TenantEntry *entry;
	bool is_known;

	if (!limit_is_on(judge->queue))
		return (Limited){LIMIT_NONE};
	entry = hash_search(judge->tenants, &row->tenant_key, HASH_ENTER, &is_known);
	if (!is_known)
	{
		judge->effort += INQUIRY_EFFORT;
		entry->limited = limit_check(judge->tables, judge->queue, row);
	}
	return entry->limited;
}

static bool
judge_pause(Judge *judge, const MessageRow *row, Verdict *verdict)
{
	verdict->limited = judge->queue->paused ? (Limited){LIMIT_NONE} : find_limit(judge, row);
	return (judge->queue->paused || verdict->limited.kind == LIMIT_TENANT_PAUSED) &&
		   found(verdict, OBSTACLE_PAUSED, TIME_NEVER);
}

/* judge_pause() has found the limit. */
static bool
judge_limit(Verdict *verdict)
{
	const Limited *limited = &verdict->limited;
	bool is_rate = limited->kind == LIMIT_RATE || limited->kind == LIMIT_TENANT_RATE;

	return limited->kind != LIMIT_NONE &&
		   found(verdict, OBSTACLE_LIMIT, is_rate ? limited->blocker.until : TIME_NEVER);
}

bool
obstacle_judge(Judge *judge, MessageRow *row, Verdict *verdict)
{
	judge->effort++;
	verdict->state = state_shown(row, judge->queue, judge->now);
	if (verdict->state == STATE_EXPIRED)
		return false;
	if (verdict->state != STATE_IN_FLIGHT && row->last_value_key != 0)
	{
		judge->effort += LAST_VALUE_EFFORT;
		if (last_value_row_is_superseded(judge->tables, judge->queue, row))
			return false;
	}
	pending_apply(row);

	return judge_holder(row, verdict) || judge_time(judge, row, verdict) ||
		   judge_pause(judge, row, verdict) || judge_group(judge, row, verdict) ||
		   judge_limit(verdict) || found(verdict, OBSTACLE_NONE, TIME_NEVER);
}

const char *
obstacle_name(Obstacle obstacle)
{
	static const char *const names[OBSTACLE_COUNT] = {
		[OBSTACLE_HOLDER] = "holder", [OBSTACLE_RETRY] = "retry", [OBSTACLE_DELAY] = "delay",
		[OBSTACLE_PAUSED] = "paused", [OBSTACLE_GROUP] = "group", [OBSTACLE_LIMIT] = "limit",
	};

	return names[obstacle];
}
