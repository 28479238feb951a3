/*
 * subscription.c
 *	  Makes, joins, leaves and ends subscriptions.
 *
 * A subscription is a queue that a topic fills.  Connections attach to those that are unshared or
 * non-durable.  None attaches to a shared durable one, which therefore works through a pooler.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/name.h"
#include "base/name_mistake.h"
#include "base/pattern.h"
#include "destination/cache.h"
#include "destination/create.h"
#include "destination/reach.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "destination/subscription.h"
#include "lock/locks.h"
#include "message/filter.h"
#include "session/connection.h"
#include "session/effects.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "shmem/stats.h"
#include "tables/membership.h"

/* Left by a connection that detaches, so that the clean-up looks at the subscription. */
#define ENDED_CONNECTION 1

static void
check_request(const SubscribeRequest *request)
{
	if (request->name == NULL && (request->durable || request->shared))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a %s subscription needs a name", request->durable ? "durable" : "shared"),
				errhint("Give the argument name."));
	if (request->no_local && request->shared)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a shared subscription cannot have no_local"),
				errhint("Leave one of the two out."));
	if (request->name == NULL)
		return;

	if (name_is_generated(request->name) || name_is_dead_letter_queue(request->name))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("name \"%s\" is reserved", request->name),
				errhint("Use a name that neither starts with \"jmsq.\" nor ends in \".DLQ\"."));
	rights_require(request->name, RIGHT_RECEIVE);
	if (resolve_name(request->name) == NULL)
		name_check_new(request->name);
}

static void
prepare_topic(const SubscribeRequest *request)
{
	bool exists = request->name != NULL && resolve_name(request->name) != NULL;
	Destination *topic;

	if (pattern_has_wildcard(request->topic))
	{
		if (name_is_dead_letter_queue(request->topic) && !exists)
			ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
					errmsg("pattern \"%s\" can match no topic", request->topic),
					errhint("Names that end in .DLQ are always queues. To gather dead letters, set "
							"dead_letter_queue with jmsq.configure."));
		if (!name_is_dead_letter_queue(request->topic))
			reach_require_any(request->topic, request->name);
		if (!exists || request->replace)
			name_mistake_warn(request->topic);
		return;
	}
	topic = resolve_with_right(request->topic, RIGHT_RECEIVE);
	if (topic == NULL)
		topic = create_to_manage(request->topic, CREATE_TOPIC, NULL);
	if (topic->kind != KIND_TOPIC)
		resolve_fail_not_topic(topic, "Only a topic can be subscribed to.");
	if (topic->transient && (request->durable || request->shared))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("a subscription to a temporary topic can be neither durable nor shared"),
				errhint("Leave the name out."));
}

static bool
is_same(const Destination *a, const Destination *b)
{
	return strcmp(a->topic, b->topic) == 0 && a->transient == b->transient &&
		   a->shared == b->shared && a->no_local == b->no_local &&
		   filter_is_same(a->selector, b->selector);
}

static void
require_creator_or_manager(const Destination *subscription)
{
	if (!has_privs_of_role(GetUserId(), stored_role_id(&subscription->creator)))
		rights_require(subscription->name, RIGHT_MANAGE);
}

/* The caller has the key's brief lock, and has read the subscription under it. */
static void
attach(const Destination *subscription)
{
	if ((subscription->shared && !subscription->transient) ||
		resolve_is_attached_here(subscription))
		return;
	if (!subscription->shared && resolve_is_attached_elsewhere(subscription))
		resolve_fail_taken(subscription);
	membership_attach(subscription, connection_token());
}

static void
take_ownership(Destination *subscription)
{
	if (!subscription->transient)
		subscription->reach = reach_of_role(GetUserId(), subscription->topic);
	membership_set_creator(subscription, GetUserId());
}

/* Whoever joins one that has no owner, or that can collect nothing, takes it over. */
static bool
is_abandoned(const Destination *subscription)
{
	if (name_is_generated(subscription->topic))
		return false;
	return !rights_role_exists(stored_role_id(&subscription->creator)) ||
		   reach_is_empty(subscription);
}

/* Creates or joins.  Gives what stands in the way of that, if anything. */
static Destination *
try_subscribe(Destination *wanted, bool *is_new, Yield *yield)
{
	const Destination *known = resolve_key(wanted->id.key);
	DestinationRows rows;
	Destination *current;

	if (!wanted->transient &&
		(known == NULL || known->kind != KIND_SUBSCRIPTION || is_abandoned(known)))
		reach_prepare(GetUserId());
	rows = removal_lock_for_change(wanted->id.key, KIND_SUBSCRIPTION, yield);
	current = rows.current;
	*is_new = current == NULL;
	if (current == NULL)
	{
		destination_insert(wanted);
		take_ownership(wanted);
		attach(wanted);
	}
	else if (current->kind != KIND_SUBSCRIPTION || strcmp(current->name, wanted->name) != 0)
		resolve_fail_kind(wanted->name, current->kind, HINT_ONE_NAMESPACE);
	else if (resolve_is_alive(current) && is_same(current, wanted))
	{
		if (is_abandoned(current))
		{
			destination_replace(&rows, current);
			take_ownership(current);
		}
		attach(current);
		current = NULL;
	}
	lock_release(LOCK_CATALOG_KEY, wanted->id.key);
	return current;
}

/* A replacement starts from the settings of what it replaces. */
static void
clear_way(const Destination *current, Destination *wanted, bool replace, Yield *yield)
{
	if (!resolve_is_alive(current))
	{
		if (current->is_removed)
			removal_make_way(current, wanted, yield);
		else
			removal_remove_ended(current);
		return;
	}
	if (!replace)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("subscription \"%s\" exists with a different topic, selector or kind",
					   current->name),
				errhint("Use replace => true, which drops its backlog. To change only the "
						"selector, use jmsq.set_selector."));
	require_creator_or_manager(current);
	if (!wanted->transient)
		reach_prepare(GetUserId());
	removal_make_way(current, wanted, yield);
}

/* Gives whether the subscription is new. */
static bool
subscribe_or_replace(Destination *wanted, bool replace)
{
	Yield *yield = palloc0(sizeof(Yield));
	bool is_new;

	PG_TRY();
	{
		Destination *in_the_way;

		while ((in_the_way = try_subscribe(wanted, &is_new, yield)) != NULL)
		{
			CHECK_FOR_INTERRUPTS();
			clear_way(in_the_way, wanted, replace, yield);
		}
		yield_end(yield);
	}
	PG_CATCH();
	{
		yield_fail(yield);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return is_new;
}

char *
subscription_subscribe(const SubscribeRequest *request, bool *is_new)
{
	bool has_selector = filter_accept(request->selector) != NULL;
	Destination *wanted;

	check_request(request);
	prepare_topic(request);
	if (request->durable)
		transaction_confirm_durably();

	wanted = destination_new(request->name != NULL ? request->name : name_generate("subscription"),
							 KIND_SUBSCRIPTION);
	wanted->revision = 1;
	wanted->transient = !request->durable;
	wanted->topic = request->topic;
	wanted->selector = has_selector ? request->selector : NULL;
	wanted->shared = request->shared;
	wanted->no_local = request->no_local;

	*is_new = subscribe_or_replace(wanted, request->replace);
	return wanted->name;
}

void
subscription_check_consumer(const Destination *queue, bool attach_if_idle)
{
	Destination *current;

	if (queue->shared || resolve_is_attached_here(queue))
		return;
	if (resolve_is_attached_elsewhere(queue))
		resolve_fail_taken(queue);
	if (!attach_if_idle)
		return;

	current = removal_lock_for_change(queue->id.key, KIND_SUBSCRIPTION, NULL).current;
	if (current != NULL && resolve_is_alive(current))
		attach(current);
	lock_release(LOCK_CATALOG_KEY, queue->id.key);
}

static Destination *
find_subscription(const char *name, int any_of)
{
	Destination *subscription = resolve_with_right(name, any_of);

	if (subscription == NULL)
		resolve_fail_unknown(name);
	if (subscription->kind != KIND_SUBSCRIPTION)
		resolve_fail_kind(name, subscription->kind,
						  "Use the name of a subscription; see jmsq.subscriptions.");
	return subscription;
}

void
subscription_detach(const char *name)
{
	Destination *subscription = find_subscription(name, RIGHT_RECEIVE);
	QueueKey key = subscription->id.key;

	if (!resolve_is_attached_here(subscription))
		return;
	lock_briefly(LOCK_CATALOG_KEY, key);
	membership_detach(key, liveness_my_token());
	if (subscription->transient)
		membership_attach(subscription, ENDED_CONNECTION);
	lock_release(LOCK_CATALOG_KEY, key);
}

void
subscription_unsubscribe(const char *name)
{
	Destination *subscription = find_subscription(name, RIGHT_RECEIVE | RIGHT_MANAGE);

	if (!name_is_generated(name))
		require_creator_or_manager(subscription);
	if (!removal_remove(subscription->id.key, REMOVE_IF_UNUSED))
		resolve_fail_unknown(name);
}

/* Takes the key's brief lock.  "current" is NULL unless it is a subscription that has not ended. */
static DestinationRows
lock_subscription(QueueKey key)
{
	DestinationRows rows = removal_lock_for_change(key, KIND_SUBSCRIPTION, NULL);

	if (rows.current != NULL &&
		(rows.current->kind != KIND_SUBSCRIPTION || !resolve_is_alive(rows.current)))
		rows.current = NULL;
	return rows;
}

bool
subscription_set_selector(const char *name, char *selector)
{
	QueueKey key = find_subscription(name, RIGHT_MANAGE)->id.key;
	DestinationRows rows;
	bool differs;

	if (filter_accept(selector) == NULL)
		selector = NULL;
	rows = lock_subscription(key);
	if (rows.current == NULL)
		resolve_fail_unknown(name);
	differs = !filter_is_same(rows.current->selector, selector);
	if (differs)
	{
		rows.current->selector = selector;
		destination_replace(&rows, rows.current);
	}
	lock_release(LOCK_CATALOG_KEY, key);
	return differs;
}

List *
subscription_list_durable(void)
{
	List *durable = NIL;

	foreach_ptr (Destination, destination, destination_read_all())
		if (destination->kind == KIND_SUBSCRIPTION && !destination->transient &&
			!destination->is_removed)
			durable = lappend(durable, destination);
	return durable;
}

static bool
is_same_reach(const char *a, const char *b)
{
	return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

void
subscription_change_reaches(ReachChange change, const void *argument)
{
	foreach_ptr (const Destination, listed, subscription_list_durable())
	{
		DestinationRows rows;

		CHECK_FOR_INTERRUPTS();
		if (is_same_reach(change(listed, argument), listed->reach))
			continue;
		rows = lock_subscription(listed->id.key);
		if (rows.current != NULL && !rows.current->transient)
		{
			rows.current->reach = unconstify(char *, change(rows.current, argument));
			destination_replace(&rows, rows.current);
			membership_write(rows.current);
		}
		lock_release(LOCK_CATALOG_KEY, listed->id.key);
	}
}

bool
subscription_change_owner(const Owned *subscription, Oid role, const char *reach)
{
	DestinationRows rows = lock_subscription(subscription->key);
	Destination *current = rows.current;
	bool is_as_listed =
		current != NULL && stored_role_is_equal(&current->creator, &subscription->owner);

	if (is_as_listed)
	{
		current->reach = pstrdup(reach != NULL ? reach : reach_of(current));
		destination_replace(&rows, current);
		membership_set_creator(current, role);
	}
	lock_release(LOCK_CATALOG_KEY, subscription->key);
	return is_as_listed;
}

bool
subscription_covers(const Destination *subscription, const Destination *topic)
{
	if (topic->transient)
		return strcmp(subscription->topic, topic->name) == 0;
	return pattern_matches(subscription->topic, topic->name) &&
		   reach_covers(subscription, topic->name);
}

bool
subscription_selects(const Destination *queue, const Filter *filter, const Message *message)
{
	bool is_miscased = false;
	bool matches = filter_matches_or_miscases(filter, message, &is_miscased);

	if (is_miscased)
		stats_note_miscased(queue->id, filter_tag(filter));
	if (filter != NULL && unlikely(filter_first_mistake(filter, true) != NULL))
	{
		Judgement judgement = filter_judge(filter, message);
		int64 *counters = effects_of(queue->id)->change.counters;

		counters[COUNTER_MISSED_FOR_MISTAKE] += judgement.is_mistaken && !matches;
		counters[COUNTER_HAD_SUSPECT] += judgement.has_suspect;
	}
	return matches;
}

static bool
gets_topic(const Destination *subscription, const Destination *topic)
{
	if (subscription == NULL || subscription->kind != KIND_SUBSCRIPTION ||
		(subscription->no_local && resolve_is_attached_here(subscription)))
		return false;
	if (subscription_covers(subscription, topic))
		return true;
	if (!topic->transient && pattern_matches(subscription->topic, topic->name))
		effects_of(subscription->id)->change.counters[COUNTER_MISSED_FOR_RIGHT]++;
	return false;
}

/* One lock covers all the subscriptions of a route, so a wide fan-out needs few. */
List *
subscription_route(const Destination *topic)
{
	List *subscriptions = NIL;
	int64 locked_route = 0;
	int count;
	QueueKey *keys = cache_subscribers(topic, &count);

	for (int i = 0; i < count; i++)
	{
		Destination *subscription;

		CHECK_FOR_INTERRUPTS();
		while (gets_topic(subscription = resolve_key_for_use(keys[i]), topic))
		{
			if (subscription->route == locked_route)
			{
				subscriptions = lappend(subscriptions, subscription);
				break;
			}

			/* It may be removed or replaced while this waits, so it is read again. */
			locked_route = subscription->route;
			lock_destination_use(locked_route);
		}
	}
	return subscriptions;
}
