/*
 * create.c
 *	  Makes queues and topics, on first use or on request.
 *
 * Nobody waits for another transaction that is making the same thing, which could be a prepared
 * one. Each adds a row of its own, and readers merge them.
 *
 * Rivals of different kinds see each other's uncommitted rows under the key's brief lock.  If the
 * queue comes first, the topic is refused, as it would be after the commit.  If the topic comes
 * first, a send cannot know whether it is a publish, so it waits for the outcome.  A dead letter
 * never waits, since the worker moves it: the name counts as a topic's, and it goes elsewhere.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/errors.h"
#include "base/name.h"
#include "base/settings.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/stats.h"
#include "tables/membership.h"

static void
check_rivals(const char *name, const DestinationRows *rows, DestinationKind kind)
{
	const char *hint = "Another transaction is creating it. Use a different name.";

	if (rows->becoming_subscription)
		resolve_fail_kind(name, KIND_SUBSCRIPTION, hint);
	if (kind == KIND_TOPIC && rows->becoming_queue)
		resolve_fail_kind(name, KIND_QUEUE, hint);
}

/* Gives NULL if the name must be looked up again. */
static Destination *
add_destination(const char *name, Creation creation, bool *created)
{
	DestinationKind kind = creation == CREATE_TOPIC ? KIND_TOPIC : KIND_QUEUE;
	Destination *destination = destination_new(name, kind);
	QueueKey key = destination->id.key;
	DestinationRows rows;

	if (name_is_generated(name))
		resolve_fail_unknown(name);
	if (kind == KIND_TOPIC && name_is_dead_letter_queue(name))
		resolve_fail_kind(name, KIND_QUEUE, "Names that end in .DLQ are always queues.");
	if (creation == CREATE_DEAD_LETTER_QUEUE)
		destination->max_deliveries = 0;
	else
		name_check_new(name);

	lock_briefly(LOCK_CATALOG_KEY, key);
	rows = destination_read_for_change(key);
	if (rows.current == NULL && kind == KIND_QUEUE && TransactionIdIsValid(rows.topic_maker))
	{
		lock_release(LOCK_CATALOG_KEY, key);
		if (creation == CREATE_DEAD_LETTER_QUEUE)
			return destination_new(name, KIND_TOPIC);
		lock_wait_for_transaction(rows.topic_maker);
		return NULL;
	}
	if (rows.current == NULL)
	{
		check_rivals(name, &rows, kind);
		destination_insert(destination);
		stats_note_new_queue(destination->id);
		*created = !TransactionIdIsValid(rows.creator);
	}
	lock_release(LOCK_CATALOG_KEY, key);

	if (rows.current == NULL)
		return destination;
	if (!resolve_is_alive(rows.current))
		removal_remove_ended(rows.current);
	else if (rows.current->kind == KIND_SUBSCRIPTION)
		return rows.current;
	return NULL;
}

Destination *
create_if_missing(const char *name, Creation creation, bool *created)
{
	Destination *destination = NULL;
	bool is_new = false;

	while (destination == NULL && (destination = resolve_name_for_use(name)) == NULL)
	{
		CHECK_FOR_INTERRUPTS();
		destination = add_destination(name, creation, &is_new);
	}
	if (created != NULL)
		*created = is_new;
	return destination;
}

Destination *
create_to_manage(const char *name, Creation creation, bool *created)
{
	CallLocks locks = lock_begin_call();
	Destination *destination = create_if_missing(name, creation, created);

	lock_end_call(locks);
	return destination;
}

Destination *
create_for_sender(const char *name, Creation creation)
{
	Destination *destination;

	if (!name_is_generated(name))
		rights_require(name, RIGHT_SEND);
	if (settings.auto_create)
		return create_if_missing(name, creation, NULL);

	destination = resolve_name_for_use(name);
	if (destination == NULL)
		resolve_fail_unknown(name);
	return destination;
}

bool
create_explicitly(const char *name, DestinationKind kind)
{
	Destination *destination;
	bool created = false;

	if (name_is_generated(name))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("name \"%s\" is reserved", name),
				errhint("Names that start with \"jmsq.\" are generated. Use another."));
	rights_require(name, RIGHT_MANAGE);

	destination = resolve_name(name);
	if (destination == NULL)
		destination =
			create_to_manage(name, kind == KIND_TOPIC ? CREATE_TOPIC : CREATE_QUEUE, &created);
	if (destination->kind != kind && kind == KIND_TOPIC)
		resolve_fail_not_topic(destination, HINT_ONE_NAMESPACE);
	if (destination->kind != kind)
		resolve_fail_kind(name, destination->kind, HINT_ONE_NAMESPACE);
	return created;
}

/* Nobody else knows the name, so it needs no lock. */
char *
create_temporary(DestinationKind kind)
{
	Destination *destination =
		destination_new(name_generate(kind == KIND_TOPIC ? "topic" : "queue"), kind);

	destination->transient = true;
	destination->shared = false;
	destination_insert(destination);
	membership_set_creator(destination, GetUserId());
	membership_attach(destination, connection_token());
	return destination->name;
}
