/*
 * routing.c
 *	  The function behind jmsq.health()'s findings about publishes that go astray.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/name.h"
#include "base/pattern.h"
#include "destination/cache.h"
#include "destination/reach.h"
#include "destination/resolve.h"
#include "session/connection.h"
#include "shmem/stats.h"
#include "shmem/waiter.h"

SQL_FUNCTION(jmsq_routing_faults);

static const SelectorSlip miscased = {
	"selector names a property in another letter case than a message had",
	"Names are case-sensitive, so write it as the publisher does."};

/* "other" is a topic or subscription that has to do with it, if the current user may see one. */
static void
add_fault(ResultSet *result, const Destination *subject, const char *fault,
		  const Destination *other, const SelectorSlip *mistake)
{
	result_add_string(result, subject->name);
	result_add_string(result, fault);
	result_add_string(result, other != NULL && resolve_is_listed(other, true) ? other->name : NULL);
	result_add_string(result, mistake != NULL ? mistake->problem : NULL);
	result_add_string(result, mistake != NULL ? mistake->remedy : NULL);
	result_end_row(result);
}

/* A topic that has been published to, and that the subscription still may not collect from. */
static const Destination *
find_closed_topic(const Destination *subscription, List *all)
{
	foreach_ptr (const Destination, topic, all)
		if (topic->kind == KIND_TOPIC && !topic->transient &&
			pattern_matches(subscription->topic, topic->name) &&
			!reach_covers(subscription, topic->name) &&
			stats_facts(topic->id).counters[COUNTER_SENT] > 0)
			return topic;
	return NULL;
}

static void
check_subscription(ResultSet *result, const Destination *subscription, List *all)
{
	QueueFacts facts = stats_facts(subscription->id);
	const Destination *topic = NULL;
	const SelectorSlip *mistake = NULL;

	if (facts.counters[COUNTER_MISSED_FOR_RIGHT] > 0)
		topic = find_closed_topic(subscription, all);
	if (topic != NULL)
		add_fault(result, subscription, "right", topic, NULL);
	else if (!name_is_generated(subscription->topic) && reach_is_empty(subscription))
		add_fault(result, subscription, "no right", NULL, NULL);

	if (facts.counters[COUNTER_MISSED_FOR_MISTAKE] > 0)
		mistake = filter_first_mistake(filter_compile(subscription->selector),
									   facts.counters[COUNTER_HAD_SUSPECT] == 0);
	if (mistake == NULL && facts.miscased_selector != 0 &&
		facts.miscased_selector == filter_tag(filter_compile(subscription->selector)))
		mistake = &miscased;

	/* A monitor may not see the selector. */
	if (mistake != NULL)
		add_fault(result, subscription, "selector", NULL,
				  resolve_is_listed(subscription, false) ? mistake : NULL);
}

/* One that has consumers is meant to be a queue. */
static void
check_queue(ResultSet *result, const Destination *queue)
{
	QueueKey *keys;
	int count;

	if (queue->transient || name_is_dead_letter_queue(queue->name) ||
		stats_facts(queue->id).counters[COUNTER_DELIVERED] > 0 || waiter_count(queue->id) > 0)
		return;
	keys = cache_subscribers(queue, &count);
	for (int i = 0; i < count; i++)
	{
		const Destination *subscription = resolve_key(keys[i]);

		if (subscription != NULL && subscription->kind == KIND_SUBSCRIPTION &&
			pattern_matches(subscription->topic, queue->name))
		{
			add_fault(result, queue, "queue", subscription, NULL);
			return;
		}
	}
}

static bool
has_pattern_subscription(List *all)
{
	foreach_ptr (const Destination, destination, all)
		if (destination->kind == KIND_SUBSCRIPTION && pattern_has_wildcard(destination->topic))
			return true;
	return false;
}

Datum
jmsq_routing_faults(PG_FUNCTION_ARGS)
{
	ResultSet result;
	bool has_patterns;
	List *all;

	connection_begin_read();
	result_begin(&result, fcinfo);
	all = destination_read_all();
	has_patterns = has_pattern_subscription(all);
	foreach_ptr (const Destination, destination, all)
	{
		CHECK_FOR_INTERRUPTS();
		if (!resolve_is_listed(destination, true))
			continue;
		if (destination->kind == KIND_SUBSCRIPTION)
			check_subscription(&result, destination, all);
		else if (destination->kind == KIND_QUEUE && has_patterns)
			check_queue(&result, destination);
	}
	return (Datum) 0;
}
