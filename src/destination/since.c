/*
 * since.c
 *	  Draws the line between a topic's history and the live messages of a new subscription.
 *
 * A publisher does not see a subscription until it commits, and the subscriber does not see an
 * event until that commits.  If the two overlapped, neither would hand the message over.  So a
 * publisher that records an event holds a shared lock, and a subscriber that copies history takes
 * it alone, each until its transaction ends.  A prepared transaction keeps its locks.
 *
 * - The publisher is first.  The subscriber waits, then reads the history under a new snapshot, and
 *	 finds the event.  The publisher cannot have seen the subscription, so there is one copy.
 * - The subscriber is first.  The publisher waits, then reads the subscriptions, and finds the new
 *	 one.  The history was copied before the event was written, so again there is one copy.
 *
 * A subscriber takes a single lock, since two could deadlock with a publisher that wants them in
 * the other order.  A topic therefore has three: for its name, for its first word, and for all
 * topics.  They come after the locks on routes, which a subscriber has if it replaces another.
 */
#include "postgres.h"

#include "base/digest.h"
#include "base/pattern.h"
#include "destination/since.h"
#include "destination/subscription.h"
#include "lock/locks.h"

/*
 * Names share keys, since a transaction must keep its locks and the server's lock table is small.
 */
#define KEY_COUNT 251

typedef enum Scope
{
	SCOPE_NAME,
	SCOPE_FIRST_WORD,
	SCOPE_ALL
} Scope;

static int64
key_of(Scope scope, const char *name)
{
	size_t length = scope == SCOPE_ALL ? 0 : strcspn(name, scope == SCOPE_NAME ? "" : ".");

	return 1 + (int64) scope * KEY_COUNT +
		   (int64) ((uint64) digest_text(0, name, (int) length) % KEY_COUNT);
}

void
since_exclude_subscribers(const Destination *topic)
{
	for (Scope scope = SCOPE_NAME; scope <= SCOPE_ALL; scope++)
		lock_destination_until_end(key_of(scope, topic->name));
}

List *
since_route(const Destination *topic)
{
	List *subscriptions = subscription_route(topic);

	if (topic->retention_ms == 0)
		return subscriptions;
	since_exclude_subscribers(topic);
	list_free(subscriptions);
	return subscription_route(topic);
}

void
since_exclude_publishers(const char *pattern)
{
	Scope scope = !pattern_has_wildcard(pattern) ? SCOPE_NAME
				  : strcspn(pattern, "*#") > 0	 ? SCOPE_FIRST_WORD
												 : SCOPE_ALL;
	int64 key = key_of(scope, pattern);

	lock_wait_for_slow_senders(key);
	lock_destination_removal(key);
}
