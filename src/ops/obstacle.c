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

static GroupWait
find_group_wait(Judge *judge, const MessageRow *row)
{
	bool is_known;
	GroupEntry *entry = hash_search(judge->groups, &row->group, HASH_ENTER, &is_known);

	if (!is_known)
	{
		judge->effort += INQUIRY_EFFORT;
		entry->wait = group_wait(judge->tables, judge->queue, row, judge->now);
		if (entry->wait.front_id == 0)
			entry->wait.front_id = row->position.id;
	}
	return entry->wait;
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

/* Fills in the verdict's details.  Its state is set, and "until" is TIME_NEVER. */
static Obstacle
find_obstacle(Judge *judge, const MessageRow *row, Verdict *verdict)
{
	const Limited *limited = &verdict->limited;
	Blocker blocker;
	MessageState state = state_of(row, judge->queue, judge->now, &blocker);

	if (verdict->state == STATE_IN_FLIGHT && hold_is_lease(row->delivery.hold))
		verdict->until = row->delivery.hold;
	if (verdict->state == STATE_IN_FLIGHT || TransactionIdIsValid(row->row->locker))
		return OBSTACLE_HOLDER;

	if (state == STATE_EXHAUSTED)
		return OBSTACLE_RETRY;
	if (state == STATE_DELAYED)
	{
		verdict->until = blocker.until;
		return row->delivery.count > 0 && obstacle_is_between_attempts(row, judge->now)
				   ? OBSTACLE_RETRY
				   : OBSTACLE_DELAY;
	}

	if (judge->queue->paused)
		return OBSTACLE_PAUSED;
	verdict->limited = find_limit(judge, row);
	if (limited->kind == LIMIT_TENANT_PAUSED)
		return OBSTACLE_PAUSED;

	if (row->group != 0)
	{
		verdict->group = find_group_wait(judge, row);
		if (verdict->group.held_id != 0 || verdict->group.front_id != row->position.id)
		{
			verdict->until = verdict->group.until;
			return OBSTACLE_GROUP;
		}
	}

	if (limited->kind == LIMIT_RATE || limited->kind == LIMIT_TENANT_RATE)
		verdict->until = limited->blocker.until;
	return limited->kind != LIMIT_NONE ? OBSTACLE_LIMIT : OBSTACLE_NONE;
}

bool
obstacle_judge(Judge *judge, MessageRow *row, Verdict *verdict)
{
	judge->effort++;
	*verdict = (Verdict){.state = state_shown(row, judge->queue, judge->now), .until = TIME_NEVER};
	if (verdict->state == STATE_EXPIRED)
		return false;
	if (verdict->state != STATE_IN_FLIGHT && row->last_value_key != 0)
	{
		judge->effort += LAST_VALUE_EFFORT;
		if (last_value_row_is_superseded(judge->tables, judge->queue, row))
			return false;
	}
	pending_apply(row);
	verdict->obstacle = find_obstacle(judge, row, verdict);
	return true;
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
