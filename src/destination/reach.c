/*
 * reach.c
 *	  Which topics a subscription may collect from.
 *
 * It collects what its owner may receive.  But a role's rights can end outside jmsq, with its
 * membership, its ownership of the database or the role itself, and no publisher would notice the
 * loss.  So a durable subscription also has a reach: the patterns that its owner had been granted,
 * a line for each.  Only jmsq.grant and jmsq.revoke change that (ops/grant.c).
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/compat.h"
#include "base/name.h"
#include "base/pattern.h"
#include "destination/reach.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "session/rights.h"

#define EVERY_TOPIC "#"

static List *
split(const char *reach)
{
	List *patterns = NIL;

	while (*reach != '\0')
	{
		size_t length = strcspn(reach, "\n");

		patterns = lappend(patterns, pnstrdup(reach, length));
		reach += length + (reach[length] != '\0');
	}
	return patterns;
}

static char *
append(const char *reach, const char *pattern)
{
	return psprintf("%s%s%s", reach, *reach != '\0' ? "\n" : "", pattern);
}

char *
reach_without(const char *reach, const char *pattern, bool overlapping)
{
	char *rest = "";

	foreach_ptr (const char, granted, split(reach))
		if (overlapping ? !pattern_overlaps(granted, pattern) : strcmp(granted, pattern) != 0)
			rest = append(rest, granted);
	return rest;
}

char *
reach_join(const char *reach, const char *patterns)
{
	char *joined = pstrdup(reach);

	foreach_ptr (const char, granted, split(patterns))
		if (strcmp(reach_without(joined, granted, false), joined) == 0)
			joined = append(joined, granted);
	return joined;
}

/* No topic's name ends in .DLQ. */
static bool
is_relevant(const char *granted, const char *topic)
{
	return !name_is_dead_letter_queue(granted) && pattern_overlaps(granted, topic);
}

void
reach_prepare(Oid role)
{
	if (!rights_is_administrator(role))
		lock_rights_for_copying();
}

char *
reach_of_role(Oid role, const char *topic)
{
	char *reach = "";

	foreach_ptr (const char, granted, rights_patterns(role, RIGHT_RECEIVE))
		if (is_relevant(granted, topic))
			reach = reach_join(reach, granted);
	return reach;
}

/* A grant on one name is of no use if that is a queue's or a subscription's. */
static bool
can_be_topic(const char *granted, const char *subscription)
{
	const Destination *destination;

	if (pattern_has_wildcard(granted))
		return true;
	if (subscription != NULL && strcmp(granted, subscription) == 0)
		return false;
	destination = resolve_name(granted);
	return destination == NULL || destination->kind == KIND_TOPIC;
}

void
reach_require_any(const char *pattern, const char *subscription)
{
	foreach_ptr (const char, granted, split(reach_of_role(GetUserId(), pattern)))
		if (can_be_topic(granted, subscription))
			return;
	rights_fail(pattern, RIGHT_RECEIVE);
}

/*
 * A dump of release 1.1 has no reach.  An owner that had no grant on the subscription's own name
 * was an administrator, or stood in for one.  Where the owner had been dropped nothing is known,
 * but a plain topic was checked when it was subscribed to.
 */
static const char *
guess(const Destination *subscription)
{
	const StoredRole *owner = &subscription->creator;
	Oid role = stored_role_id(owner);
	bool has_name = false;
	char *reach = "";

	if (rights_role_exists(role))
		return rights_on(role, subscription->name) & RIGHT_RECEIVE
				   ? reach_of_role(role, subscription->topic)
				   : EVERY_TOPIC;
	if (!pattern_has_wildcard(subscription->topic))
		return subscription->topic;
	if (stored_role_missing_name(owner) == NULL)
		return "";

	foreach_ptr (const Permission, grant, permission_read_all())
	{
		bool is_own = stored_role_is_equal(&grant->role, owner);

		if ((grant->rights & RIGHT_RECEIVE) == 0 || (!is_own && OidIsValid(grant->role.id)))
			continue;
		has_name |= is_own && pattern_matches(grant->pattern, subscription->name);
		if (is_relevant(grant->pattern, subscription->topic))
			reach = reach_join(reach, grant->pattern);
	}
	return has_name && *reach != '\0' ? reach : EVERY_TOPIC;
}

const char *
reach_of(const Destination *subscription)
{
	if (subscription->transient)
		return "";
	return subscription->reach != NULL ? subscription->reach : guess(subscription);
}

static bool
has_match(const char *reach, const char *topic)
{
	List *patterns;
	bool matches = false;

	/* A publish asks this for each subscription, and most have one pattern. */
	if (strchr(reach, '\n') == NULL)
		return pattern_matches(reach, topic);
	patterns = split(reach);
	foreach_ptr (const char, granted, patterns)
		matches = matches || pattern_matches(granted, topic);
	list_free_deep(patterns);
	return matches;
}

bool
reach_covers(const Destination *subscription, const char *topic)
{
	if (subscription->reach != NULL && has_match(subscription->reach, topic))
		return true;
	if (rights_on(stored_role_id(&subscription->creator), topic) & RIGHT_RECEIVE)
		return true;
	return subscription->reach == NULL && has_match(reach_of(subscription), topic);
}

bool
reach_is_empty(const Destination *subscription)
{
	return *reach_of(subscription) == '\0' &&
		   *reach_of_role(stored_role_id(&subscription->creator), subscription->topic) == '\0';
}
