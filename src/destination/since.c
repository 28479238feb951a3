/*
 * since.c
 *	  Draws the line between a topic's history and the live messages of a new subscription.
 *
 * A publisher does not see a subscription until it commits, and the subscriber does not see an
 * event until that commits.  If the two overlapped, neither would hand the message over.  So a
 * subscriber that copies history has a gate, which publishers find by its uncommitted row.
 *
 * - A publisher that comes before the gate is set up has its topic's history locked until its event
 *	 is in.  The subscriber waits for that call, and then for the transaction of each such event.
 * - One that finds the gate open goes in until its transaction ends, and is waited for too.
 * - The subscriber then closes the gate, and reads the history under a new snapshot.  None of those
 *	 publishers can have seen the subscription, so there is one copy.
 * - One that finds the gate closed waits, then reads the subscriptions, and finds the new one.  The
 *	 history was copied before the event was written, so again there is one copy.
 *
 * Gates come after the locks on routes, which a subscriber has if it replaces another.
 */
#include "postgres.h"

#include "destination/cache.h"
#include "destination/since.h"
#include "destination/subscription.h"
#include "lock/locks.h"
#include "tables/event.h"

/* Gives false, with the history unlocked, if it had to wait for a subscriber. */
static bool
try_begin_change(const Destination *topic)
{
	KeySet coming;

	lock_history(topic->id.key);
	if (cache_knows_subscribers(topic))
		return true;
	coming = destination_read_coming_subscribers(topic->name);
	return lock_pass_gates(topic->id.key, coming.keys, coming.count);
}

void
since_begin_change(const Destination *topic)
{
	while (!try_begin_change(topic))
		;
}

void
since_end_change(const Destination *topic)
{
	lock_release_history(topic->id.key);
}

List *
since_route(const Destination *topic)
{
	List *subscriptions = subscription_route(topic);

	if (topic->retention_ms == 0)
		return subscriptions;
	while (!try_begin_change(topic))
		list_free(subscription_route(topic));
	list_free(subscriptions);
	return subscription_route(topic);
}

void
since_exclude_publishers(const Destination *subscription, TimestampTz since)
{
	QueueKey gate = lock_set_up_gate(subscription->id.key);
	KeySet topics = destination_read_recording_topics(subscription->topic);
	ListCell *cell;

	for (int i = 0; i < topics.count; i++)
	{
		lock_wait_for_history(topics.keys[i]);
		foreach (cell, event_list_writers(topics.keys[i], since))
			lock_wait_for_transaction(lfirst_oid(cell));
	}
	lock_close_gate(gate);
}
