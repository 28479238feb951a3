/*
 * diagnose.c
 *	  Says in words what holds back a whole queue.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "ops/barrier.h"
#include "ops/diagnose.h"
#include "ops/handle.h"
#include "ops/hold_up.h"
#include "session/rights.h"
#include "shmem/runner_slot.h"
#include "shmem/stats.h"
#include "shmem/waiter.h"

static const char *
describe_handler(const Handler *handler)
{
	HandlerVerdict verdict = handle_judge(handler);
	int running = runner_slot_count(handler->queue);

	if (verdict.problem != NULL)
		return psprintf("Its handler has stopped. %s %s", verdict.problem, verdict.remedy);
	return psprintf("Its handler runs in %d of its %d processes.%s %s", running, handler->workers,
					handler->selector != NULL ? " It takes only what its selector matches." : "",
					running == 0 ? "If that lasts, see jmsq.health()."
								 : "If it falls behind, give jmsq.handle more workers.");
}

static const char *
describe_consumers(const Destination *queue)
{
	const Handler *handler = handler_read(queue->id.key);
	TimestampTz delivered_at = stats_facts(queue->id).delivered_at;
	int waiting = waiter_count(queue->id);

	if (handler != NULL)
		return describe_handler(handler);
	if (waiting > 0)
		return psprintf("Consumers that wait and take none: %d. Check their selectors.", waiting);
	if (name_is_dead_letter_queue(queue->name))
		return psprintf("They are dead letters. Mend the cause, then run jmsq.redrive(%s).",
						quote_literal_cstr(queue->name));
	if (delivered_at == 0)
		return "No delivery is known of. Start a consumer.";
	return psprintf("The last delivery was at %s. Start a consumer, or more of them.",
					timestamptz_to_str(delivered_at));
}

/* A consumer that is at work has this obstacle too, and the remedy would do it harm. */
static const char *
warn_of_holder(const HoldUp *held)
{
	if (held->since == TIME_NEVER)
		return held->detail;
	return psprintf("%s It was received at %s. Use the remedy only if its consumer is stuck, since "
					"the work is then done again.",
					held->detail, timestamptz_to_str(held->since));
}

static Diagnosis
diagnose_own(const Destination *queue, Obstacle obstacle, const HoldUp *own)
{
	Diagnosis diagnosis = {obstacle_name(obstacle), own->messages, own->until, own->detail,
						   own->remedy};

	if (own->messages == 0)
		return diagnosis;
	if (obstacle == OBSTACLE_NONE)
	{
		/* This comes first, since timestamptz_to_str() has one buffer. */
		const char *consumers = describe_consumers(queue);

		diagnosis.obstacle = "consumer";
		diagnosis.detail =
			psprintf("A receive could take them now. The oldest has been ready since %s. %s",
					 timestamptz_to_str(own->since), consumers);
	}
	else if (obstacle == OBSTACLE_HOLDER)
		diagnosis.detail =
			psprintf("The oldest is message %lld. %s", (long long) own->id, warn_of_holder(own));
	else if (obstacle < OBSTACLE_PAUSED)
		diagnosis.detail =
			psprintf("The next is message %lld. %s", (long long) own->id, own->detail);
	return diagnosis;
}

/* Its words are those of the cause that most messages wait for. */
static Diagnosis
diagnose_groups(const HoldUp *behind)
{
	Diagnosis diagnosis = {obstacle_name(OBSTACLE_GROUP), 0, TIME_NEVER};
	const HoldUp *most = behind;

	for (const HoldUp *cause = behind; cause < behind + OBSTACLE_COUNT; cause++)
	{
		diagnosis.messages += cause->messages;
		diagnosis.until = Min(diagnosis.until, cause->until);
		if (cause->messages > most->messages)
			most = cause;
	}
	if (diagnosis.messages == 0)
		return diagnosis;
	diagnosis.detail = psprintf("They wait for another message of their group, such as %lld. %s",
								(long long) most->id, most->detail);
	diagnosis.remedy = most->remedy;
	return diagnosis;
}

static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	const Diagnosis *first = lfirst(a);
	const Diagnosis *second = lfirst(b);

	if (first->messages != second->messages)
		return first->messages > second->messages ? -1 : 1;
	return strcmp(first->obstacle, second->obstacle);
}

/* Gives NULL for a dead-letter queue that has not been needed yet. */
static const Destination *
find_queue(const char *name)
{
	if (name_is_generated(name) || resolve_name(name) != NULL)
		return resolve_existing_queue(name, RIGHT_BROWSE);
	rights_require(name, RIGHT_BROWSE);
	if (resolve_is_unused_dead_letter_queue(name))
		return NULL;
	if (barrier_describe(name) != NULL)
		ereport(
			ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION), errmsg("\"%s\" is a barrier", name),
			errhint("See jmsq.barriers for its state, and diagnose the queues of its members."));
	resolve_fail_unknown(name);
}

List *
diagnose_queue(const char *name)
{
	const Destination *queue = find_queue(name);
	const HoldUps *hold_ups;
	List *diagnoses = NIL;

	if (queue == NULL)
		return NIL;
	hold_ups = hold_up_count(queue, HOLD_UP_THOROUGH);
	for (int obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
	{
		Diagnosis *diagnosis = palloc(sizeof(Diagnosis));

		*diagnosis = obstacle == OBSTACLE_GROUP
						 ? diagnose_groups(hold_ups->behind)
						 : diagnose_own(queue, obstacle, &hold_ups->own[obstacle]);
		if (diagnosis->messages == 0)
			continue;
		if (hold_ups->is_partial[obstacle])
			diagnosis->detail =
				psprintf("There are at least %lld; the queue is too long to read it all. %s",
						 (long long) diagnosis->messages, diagnosis->detail);
		diagnoses = lappend(diagnoses, diagnosis);
	}
	list_sort(diagnoses, compare_sizes);
	return diagnoses;
}
