/*
 * explain.c
 *	  Says in words why a message has not been delivered.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "destination/resolve.h"
#include "engine/lookup.h"
#include "engine/relocate.h"
#include "ops/explain.h"
#include "session/rights.h"
#include "store/catalog.h"

typedef struct Explainer
{
	TablePair tables;
	TimestampTz now;
	bool is_topic;
	List *explanations;
} Explainer;

static char *
explain_holder(const MessageRow *row, const Verdict *verdict)
{
	const Delivery *delivery = &row->delivery;

	if (verdict->state != STATE_IN_FLIGHT)
		return psprintf("Transaction %u is changing it, and has not ended.", row->row->locker);
	if (hold_is_lease(delivery->hold) && TransactionIdIsValid(row->row->locker))
		return psprintf(
			"Process %d has leased it, until %s. Transaction %u has it, and has not ended.",
			delivery->holder_pid, timestamptz_to_str(delivery->hold), row->row->locker);
	if (hold_is_lease(delivery->hold))
		return psprintf("Process %d has leased it, until %s.", delivery->holder_pid,
						timestamptz_to_str(delivery->hold));
	if (delivery->hold != HOLD_NONE)
		return psprintf("Process %d holds it, and has not acknowledged it.", delivery->holder_pid);
	return psprintf("Process %d has received it, in a transaction that has not ended.",
					delivery->holder_pid);
}

static char *
explain_time(const MessageRow *row, const Verdict *verdict)
{
	const char *failure;
	const char *outlook;

	if (verdict->until == TIME_NEVER)
		return psprintf("It has had its %d deliveries, and is about to become a dead letter.",
						row->delivery.count);
	outlook = row->expires_at > verdict->until ? ""
											   : psprintf(" It expires before that, at %s.",
														  timestamptz_to_str(row->expires_at));
	if (verdict->obstacle == OBSTACLE_DELAY)
		return psprintf("It is not due until %s.%s", timestamptz_to_str(verdict->until), outlook);
	failure = relocate_last_failure(row);
	return psprintf("Delivery %d failed (%s), and the next is due at %s.%s", row->delivery.count,
					failure != NULL ? failure : "it was given back",
					timestamptz_to_str(verdict->until), outlook);
}

static char *
explain_group(const Message *message, const Verdict *verdict)
{
	const char *group = text_to_cstring(message->group_id);
	long long cause = obstacle_group_cause(verdict);

	return verdict->group.held_id != 0
			   ? psprintf("Its group \"%s\" waits for message %lld, which is in flight.", group,
						  cause)
			   : psprintf("Its group \"%s\" waits for its front, message %lld.", group, cause);
}

static const char *
name_tenant(const Message *message)
{
	return message->tenant == NULL ? "The tenant with no name"
								   : psprintf("Tenant \"%s\"", text_to_cstring(message->tenant));
}

static char *
explain_limit(const Destination *queue, const Message *message, const Limited *limited)
{
	bool is_tenants = limit_is_tenants(limited->kind);
	const char *who = is_tenants ? name_tenant(message) : "The queue";
	const char *prefix = is_tenants ? "tenant_" : "";

	if (limited->kind == LIMIT_RATE || limited->kind == LIMIT_TENANT_RATE)
		return psprintf("%s has used up its %srate of %d in %lld ms.", who, prefix, limited->value,
						(long long) queue->rate_period_ms);
	return psprintf("%s has reached its %smax_in_flight of %d.", who, prefix, limited->value);
}

char *
explain_verdict(const Destination *queue, const MessageRow *row, const Verdict *verdict)
{
	Message message;

	message_read(row, &message);
	switch (verdict->obstacle)
	{
		case OBSTACLE_HOLDER:
			return explain_holder(row, verdict);
		case OBSTACLE_RETRY:
		case OBSTACLE_DELAY:
			return explain_time(row, verdict);
		case OBSTACLE_PAUSED:
			return queue->paused ? psprintf("The %s is paused.", destination_kind_name(queue->kind))
								 : psprintf("%s is paused.", name_tenant(&message));
		case OBSTACLE_GROUP:
			return explain_group(&message, verdict);
		case OBSTACLE_LIMIT:
			return explain_limit(queue, &message, &verdict->limited);
		case OBSTACLE_NONE:
			break;
	}
	return pstrdup("A receive could take it now.");
}

static bool
explain_copy(void *argument, const Destination *queue, MessageRow *row)
{
	Explainer *explainer = argument;
	Judge judge = obstacle_begin(&explainer->tables, queue, explainer->now);
	Explanation *explanation = palloc(sizeof(Explanation));

	if (obstacle_judge(&judge, row, &explanation->verdict))
	{
		const char *detail = explain_verdict(queue, row, &explanation->verdict);

		explanation->detail = explainer->is_topic
								  ? psprintf("In subscription \"%s\": %s", queue->name, detail)
								  : detail;
		explainer->explanations = lappend(explainer->explanations, explanation);
	}
	obstacle_end(&judge);
	return true;
}

List *
explain_message(const char *name, int64 id)
{
	const Destination *destination = resolve_with_right(name, RIGHT_BROWSE);
	Explainer explainer = {table_pair_open(STORE_MESSAGE, AccessShareLock), segment_clock()};
	Snapshot snapshot;

	if (destination == NULL)
		return NIL;

	/* Under an old snapshot, it would say of a message that has gone that it could be received. */
	snapshot = catalog_snapshot();
	explainer.is_topic = destination->kind == KIND_TOPIC;
	lookup_message(&explainer.tables, destination, id, false, snapshot, explain_copy, &explainer);
	UnregisterSnapshot(snapshot);
	table_pair_close(&explainer.tables);
	return explainer.explanations;
}
