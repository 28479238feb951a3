/*
 * resolve.c
 *	  From a name to the destination that the current user may use in a given way.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/mistake.h"
#include "base/name.h"
#include "base/name_mistake.h"
#include "base/nearest.h"
#include "base/settings.h"
#include "destination/cache.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/liveness.h"

bool
resolve_is_attached_here(const Destination *destination)
{
	for (int i = 0; i < destination->attached_count; i++)
		if (destination->attached[i] == liveness_my_token())
			return liveness_my_token() != 0;
	return false;
}

bool
resolve_is_attached_elsewhere(const Destination *destination)
{
	for (int i = 0; i < destination->attached_count; i++)
		if (destination->attached[i] != liveness_my_token() &&
			liveness_is_alive(destination->attached[i]))
			return true;
	return false;
}

bool
resolve_is_alive(const Destination *destination)
{
	if (destination->is_removed)
		return false;
	return !destination->transient || resolve_is_attached_here(destination) ||
		   resolve_is_attached_elsewhere(destination);
}

Destination *
resolve_key(QueueKey key)
{
	Destination *destination = cache_destination(key);

	return destination != NULL && resolve_is_alive(destination) ? destination : NULL;
}

Destination *
resolve_key_for_use(QueueKey key)
{
	Destination *destination = resolve_key(key);

	while (destination != NULL && TransactionIdIsValid(destination->changer) &&
		   lock_wait_for_wide_removal(destination->changer))
		destination = resolve_key(key);
	return destination;
}

static Destination *
check_name(Destination *destination, const char *name)
{
	if (destination != NULL && strcmp(destination->name, name) != 0)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("name \"%s\" has the same digest as another destination's", name),
				errhint("Use a different name."));
	return destination;
}

Destination *
resolve_name(const char *name)
{
	return check_name(resolve_key(name_key(name)), name);
}

Destination *
resolve_name_for_use(const char *name)
{
	QueueKey key = name_key(name);

	lock_destination_use(key);
	return check_name(resolve_key_for_use(key), name);
}

/* For an unknown name like "orders.dlq": a hint that names the dead-letter queue, or NULL. */
static char *
hint_at_dead_letters(const char *name)
{
	const char *stem = name_meant_dead_letter_origin(name);
	Destination *origin = stem == NULL ? NULL : resolve_name(stem);

	if (origin == NULL)
		return NULL;
	destination_spell_out_defaults(origin);
	if (origin->dead_letter_queue == NULL || strcmp(origin->dead_letter_queue, name) == 0 ||
		(rights_on(GetUserId(), stem) | rights_on(GetUserId(), origin->dead_letter_queue)) == 0)
		return NULL;
	return psprintf("The dead letters of \"%s\" go to \"%s\". Names are case-sensitive.", stem,
					origin->dead_letter_queue);
}

static char *
hint_at_nearest(const char *name)
{
	List *names = NIL;

	foreach_ptr (Destination, destination, destination_read_all())
	{
		/* It can be listed and yet gone, if it was dropped a moment ago. */
		if (strcmp(destination->name, name) != 0 && resolve_is_listed(destination, false))
			names = lappend(names, destination->name);
	}
	return nearest_hint(name, names);
}

void
resolve_fail_unknown(const char *name)
{
	const char *hint = hint_at_dead_letters(name);

	if (name_is_generated(name))
		hint = "Names that start with \"jmsq.\" are generated, and end with their connection.";
	if (hint == NULL)
		hint = hint_at_nearest(name);
	if (hint == NULL)
		hint = "Check the name in jmsq.destinations, or create it with jmsq.create_queue or "
			   "jmsq.create_topic.";
	ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
			errmsg("destination \"%s\" does not exist", name), errhint("%s", hint));
}

/*
 * A consumer may be waiting for a queue that a program makes under such a name.  Whoever looks for
 * dead letters is refused, since an empty result would say that there are none.
 */
static void
check_unknown(const char *name, int any_of)
{
	const char *hint = hint_at_dead_letters(name);

	name_mistake_warn(name);
	if (hint != NULL && any_of == RIGHT_BROWSE &&
		pg_strcasecmp(name + strlen(name) - 4, ".dlq") == 0)
		resolve_fail_unknown(name);
	if (hint != NULL && (any_of & (RIGHT_RECEIVE | RIGHT_BROWSE)))
		mistake_warn(psprintf("destination \"%s\" does not exist", name), hint);
}

void
resolve_fail_not_topic(const Destination *destination, const char *otherwise)
{
	const char *name = quote_literal_cstr(destination->name);

	if (destination->kind != KIND_QUEUE || destination->transient ||
		name_is_dead_letter_queue(destination->name))
		resolve_fail_kind(destination->name, destination->kind, otherwise);
	resolve_fail_kind(
		destination->name, KIND_QUEUE,
		psprintf("%s A send or jmsq.configure on a new name makes a queue. If a topic was meant, "
				 "move its messages away, then run jmsq.drop(%s) and jmsq.create_topic(%s).",
				 otherwise, name, name));
}

void
resolve_fail_kind(const char *name, DestinationKind kind, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
			errmsg("\"%s\" is a %s", name, destination_kind_name(kind)), errhint("%s", hint));
}

void
resolve_fail_taken(const Destination *destination)
{
	ereport(
		ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
		errmsg("%s \"%s\" belongs to another connection", destination_kind_name(destination->kind),
			   destination->name),
		destination->kind == KIND_SUBSCRIPTION
			? errhint("Wait until that connection detaches or ends, or use a shared subscription.")
			: errhint(
				  "Only the connection that created a temporary destination consumes from it."));
}

Destination *
resolve_with_right(const char *name, int any_of)
{
	bool is_generated = name_is_generated(name);
	Destination *destination;

	if (!is_generated)
		rights_require(name, any_of);
	destination = resolve_name(name);
	if (destination == NULL)
		check_unknown(name, any_of);
	if (destination == NULL && (is_generated || !settings.auto_create))
		resolve_fail_unknown(name);

	/* An administrator can look and tidy up, but not consume. */
	if (is_generated && (any_of & RIGHT_SEND) == 0 && !resolve_is_attached_here(destination) &&
		((any_of & RIGHT_RECEIVE) != 0 || !rights_is_administrator(GetUserId())))
		resolve_fail_taken(destination);
	return destination;
}

Destination *
resolve_queue(const char *name, int any_of)
{
	Destination *destination = resolve_with_right(name, any_of);

	if (destination != NULL && destination->kind == KIND_TOPIC)
		resolve_fail_kind(name, KIND_TOPIC,
						  "A topic holds no messages. Use the name that jmsq.subscribe returns.");
	return destination;
}

Destination *
resolve_existing_queue(const char *name, int any_of)
{
	Destination *destination = resolve_queue(name, any_of);

	if (destination == NULL)
		resolve_fail_unknown(name);
	return destination;
}

bool
resolve_is_unused_dead_letter_queue(const char *name)
{
	return name_is_dead_letter_queue(name) && resolve_name(name_dead_letter_origin(name)) != NULL;
}

static bool
is_known(const char *name)
{
	connection_begin_read();
	return resolve_name(name) != NULL || resolve_is_unused_dead_letter_queue(name);
}

void
resolve_check_name(const char *name)
{
	name_check(name, "destination name", is_known);
}

bool
resolve_is_listed(const Destination *destination, bool for_monitoring)
{
	Oid user = GetUserId();

	if (!resolve_is_alive(destination))
		return false;
	if (rights_on(user, destination->name) != 0)
		return true;
	if (name_is_generated(destination->name))
		return resolve_is_attached_here(destination) &&
			   has_privs_of_role(user, destination->creator.id);
	return for_monitoring && rights_may_monitor();
}
