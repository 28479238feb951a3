/*
 * explain.c
 *	  Says in words why a message has not been delivered.
 *
 * It judges nothing itself, but asks what a receive asks: the message's state, its group, the
 * limits.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "destination/resolve.h"
#include "engine/lookup.h"
#include "engine/relocate.h"
#include "ops/explain.h"
#include "queue/group.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "session/pending.h"
#include "session/rights.h"
#include "store/catalog.h"

typedef struct Explainer
{
	TablePair *tables;
	TimestampTz now;
	bool is_topic;
	List *explanations;
} Explainer;

static bool
found(Explanation *explanation, const char *obstacle, TimestampTz until, const char *detail)
{
	explanation->obstacle = obstacle;
	explanation->until = until;
	explanation->detail = detail;
	return true;
}

static bool
explain_holder(const MessageRow *row, Explanation *explanation)
{
	const Delivery *delivery = &row->delivery;
	TransactionId locker = row->row->locker;

	if (explanation->state != STATE_IN_FLIGHT)
		return TransactionIdIsValid(locker) &&
			   found(explanation, "holder", TIME_NEVER,
					 psprintf("Transaction %u is changing it, and has not ended.", locker));
	if (hold_is_lease(delivery->hold))
		return found(explanation, "holder", delivery->hold,
					 psprintf("Process %d has leased it, until %s.", delivery->holder_pid,
							  timestamptz_to_str(delivery->hold)));
	return found(
		explanation, "holder", TIME_NEVER,
		delivery->hold != HOLD_NONE
			? psprintf("Process %d holds it, and has not acknowledged it.", delivery->holder_pid)
			: psprintf("Process %d has received it, in a transaction that has not ended.",
					   delivery->holder_pid));
}

static bool
explain_time(const Explainer *explainer, const Destination *queue, const MessageRow *row,
			 const Message *message, Explanation *explanation)
{
	Blocker blocker;
	MessageState state = state_of(row, queue, explainer->now, &blocker);
	const char *failure;
	const char *outlook;

	if (state == STATE_EXHAUSTED)
		return found(explanation, "retry", TIME_NEVER,
					 psprintf("It has had its %d deliveries, and is about to become a dead letter.",
							  row->delivery.count));
	if (state != STATE_DELAYED)
		return false;
	outlook = row->expires_at > blocker.until ? ""
											  : psprintf(" It expires before that, at %s.",
														 timestamptz_to_str(row->expires_at));

	/* A retry that was rescheduled waits for the time that it was given. */
	if (row->delivery.count == 0 || blocker.until == message->deliver_at)
		return found(
			explanation, "delay", blocker.until,
			psprintf("It is not due until %s.%s", timestamptz_to_str(blocker.until), outlook));
	failure = relocate_last_failure(row);
	return found(explanation, "retry", blocker.until,
				 psprintf("Delivery %d failed (%s), and the next is due at %s.%s",
						  row->delivery.count, failure != NULL ? failure : "it was given back",
						  timestamptz_to_str(blocker.until), outlook));
}

static bool
explain_group(const Explainer *explainer, const Destination *queue, const MessageRow *row,
			  const Message *message, Explanation *explanation)
{
	GroupWait wait;
	const char *group;

	if (row->group == 0)
		return false;
	wait = group_wait(explainer->tables, queue, row, explainer->now);
	group = text_to_cstring(message->group_id);
	explanation->waits_for = wait.held_id != 0 ? wait.held_id : wait.front_id;
	if (wait.held_id != 0)
		return found(explanation, "group", wait.until,
					 psprintf("Its group \"%s\" waits for message %lld, which is in flight.", group,
							  (long long) wait.held_id));
	return wait.front_id != 0 &&
		   found(explanation, "group", wait.until,
				 psprintf("Its group \"%s\" waits for its front, message %lld.", group,
						  (long long) wait.front_id));
}

static bool
explain_limit(const Explainer *explainer, const Destination *queue, const MessageRow *row,
			  const Message *message, Explanation *explanation)
{
	Limited limited = limit_check(explainer->tables, queue, row, explainer->now);
	bool is_tenants = limit_is_tenants(limited.kind);
	const char *who = !is_tenants ? "The queue"
					  : message->tenant == NULL
						  ? "The tenant with no name"
						  : psprintf("Tenant \"%s\"", text_to_cstring(message->tenant));
	const char *prefix = is_tenants ? "tenant_" : "";

	if (limited.kind == LIMIT_NONE)
		return false;
	if (limited.is_crowded_out)
		return found(
			explanation, "limit", limited.blocker.until,
			psprintf(
				"%s waits for a bucket for its %srate, since all are in use. Raise jmsq.max_tracked_queues.",
				who, prefix));
	if (limited.kind == LIMIT_RATE || limited.kind == LIMIT_TENANT_RATE)
		return found(explanation, "limit", limited.blocker.until,
					 psprintf("%s has used up its %srate of %d in %lld ms.", who, prefix,
							  limited.value, (long long) queue->rate_period_ms));
	return found(explanation, "limit", TIME_NEVER,
				 psprintf("%s has reached its %smax_in_flight of %d.", who, prefix, limited.value));
}

Explanation *
explain_row(TablePair *tables, const Destination *queue, MessageRow *row, TimestampTz now)
{
	const Explainer *explainer = &(Explainer){tables, now};
	Explanation *explanation = palloc0(sizeof(Explanation));
	Message message;

	explanation->state = state_shown(row, queue, explainer->now);
	if (explanation->state == STATE_EXPIRED ||
		(explanation->state != STATE_IN_FLIGHT && row->last_value_key != 0 &&
		 last_value_is_replaced(tables, queue, row)))
		return NULL;
	pending_apply(row);
	message_read(row, &message);

	if (!explain_holder(row, explanation) &&
		!explain_time(explainer, queue, row, &message, explanation) &&
		!(queue->paused &&
		  found(explanation, "paused", TIME_NEVER,
				psprintf("The %s is paused.", destination_kind_name(queue->kind)))) &&
		!explain_group(explainer, queue, row, &message, explanation) &&
		!explain_limit(explainer, queue, row, &message, explanation))
		found(explanation, NULL, TIME_NEVER, "A receive could take it now.");
	return explanation;
}

static bool
explain_copy(void *argument, const Destination *queue, MessageRow *row)
{
	Explainer *explainer = argument;
	Explanation *explanation = explain_row(explainer->tables, queue, row, explainer->now);

	if (explanation == NULL)
		return true;
	if (explainer->is_topic)
		explanation->detail =
			psprintf("In subscription \"%s\": %s", queue->name, explanation->detail);
	explainer->explanations = lappend(explainer->explanations, explanation);
	return true;
}

List *
explain_message(const char *name, int64 id)
{
	const Destination *destination = resolve_with_right(name, RIGHT_BROWSE);
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	Explainer explainer = {&tables, segment_clock()};
	Snapshot snapshot;

	if (destination == NULL)
		return NIL;

	/* Under an old snapshot, it would say of a message that has gone that it could be received. */
	snapshot = catalog_snapshot();
	explainer.is_topic = destination->kind == KIND_TOPIC;
	lookup_message(&tables, destination, id, snapshot, explain_copy, &explainer);
	UnregisterSnapshot(snapshot);
	table_pair_close(&tables);
	return explainer.explanations;
}
