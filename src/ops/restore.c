/*
 * restore.c
 *	  Puts copies of messages that were exported into a queue, with their headers.
 *
 * A copy gets a new id, and goes behind what the queue holds.  Consumers trust the headers that
 * jmsq sets, so the right to send is not enough to choose them: a message's past takes the right
 * to manage the queue, and only an administrator can name another role as its sender.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "destination/create.h"
#include "destination/resolve.h"
#include "engine/join.h"
#include "message/properties.h"
#include "ops/restore.h"
#include "ops/send.h"
#include "session/rights.h"

/* Those that only record what happened.  One that ties a message to something else is not here. */
static const char *const kept_properties[] = {
	PROPERTY_ORIGIN,   PROPERTY_REASON,		  PROPERTY_DETAIL,	 PROPERTY_DELIVERY_COUNT,
	PROPERTY_DEAD_AT,  PROPERTY_REPLAY_OF,	  PROPERTY_SCHEDULE, PROPERTY_SCHEDULED_AT,
	PROPERTY_FINISHED, PROPERTY_ACKNOWLEDGED, PROPERTY_FAILED};

void
restore_begin(Restorer *restorer, const char *name)
{
	const Destination *queue;

	*restorer = (Restorer){.locks = lock_begin_call()};
	queue = create_for_sender(name, CREATE_QUEUE);
	if (queue->kind != KIND_QUEUE)
		resolve_fail_kind(name, queue->kind, "Messages can be restored only to a queue.");
	restorer->arrival = arrival_begin(ORIGIN_SEND, queue);
	restorer->keeps_past = (rights_on(GetUserId(), name) & RIGHT_MANAGE) != 0;
	restorer->keeps_sender = rights_is_administrator(GetUserId());
	send_sign(&restorer->sender);
	restorer->sender.sent_at = segment_stamp();
	change_begin(&restorer->changes);
}

static void
settle_own_properties(Restorer *restorer, Message *message, struct varlena *given)
{
	for (size_t i = 0; given != NULL && i < lengthof(kept_properties); i++)
	{
		const char *name = kept_properties[i];
		SelectorValue value = properties_get_stored(given, name);

		if (!properties_has((Jsonb *) given, property_cstring(name).string))
			continue;
		if (value.type != SELECTOR_STRING && value.type != SELECTOR_INTEGER &&
			value.type != SELECTOR_NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("property \"%s\" has a value that jmsq never gives it", name),
					errhint("Give text or a whole number with no decimal point, or leave it out."));
		if (restorer->keeps_past)
			message->properties = properties_with(message->properties, name, value);
		else
			restorer->has_lost_past = true;
	}
}

static void
settle_past(Restorer *restorer, Message *message, struct varlena *given)
{
	const Message *sender = &restorer->sender;

	settle_own_properties(restorer, message, given);
	if (restorer->keeps_past)
		message->dead_letter =
			properties_get_stored(given, PROPERTY_ORIGIN).type == SELECTOR_STRING;
	else
	{
		restorer->has_lost_past |= message->sent_at != TIME_NEVER || message->sent_to != NULL ||
								   message->delivery.count != 0;
		message->sent_at = TIME_NEVER;
		message->sent_to = NULL;
		message->delivery.count = 0;
	}
	message->sent_at = Min(message->sent_at, sender->sent_at);
	if (message->deliver_at == TIME_NEVER)
		message->deliver_at = message->sent_at;
	message->position.due = Max(sender->sent_at, message->deliver_at);

	/* A message that was sent straight to this queue does not store its name. */
	if (message->sent_to != NULL &&
		strcmp(text_to_cstring(message->sent_to), restorer->arrival.target->name) == 0)
		message->sent_to = NULL;
}

static void
settle_sender(Restorer *restorer, Message *message)
{
	const Message *sender = &restorer->sender;

	if (message->user_id != NULL && !restorer->keeps_sender)
		restorer->has_lost_sender |=
			sender->user_id == NULL ||
			strcmp(text_to_cstring(message->user_id), text_to_cstring(sender->user_id)) != 0;
	if (message->user_id == NULL || !restorer->keeps_sender)
	{
		message->user_id = sender->user_id;
		message->sender = sender->sender;
	}
	else
		message->sender = stored_role_named(text_to_cstring(message->user_id)).id;
	if (message->app_id == NULL)
		message->app_id = sender->app_id;
	message->producer_txid = sender->producer_txid;
}

void
restore_add(Restorer *restorer, Message *message, struct varlena *given)
{
	/* What has been sent before has its expiry, even if that is none. */
	restorer->arrival.origin = message->sent_at == TIME_NEVER && message->expires_at == TIME_NEVER
								   ? ORIGIN_SEND
								   : ORIGIN_IMPORT;
	settle_past(restorer, message, given);
	settle_sender(restorer, message);
	join_if_asked(&restorer->changes.enqueuer.members, message, 1);
	arrival_draw_ids(message, 1);
	restorer->stored += arrival_add(&restorer->changes, &restorer->arrival, message, 1);
}

void
restore_end(Restorer *restorer)
{
	change_end(&restorer->changes);
	arrival_end(&restorer->arrival);
	lock_end_call(restorer->locks);

	if (restorer->has_lost_past)
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("the copies do not keep sent_at, destination, delivery_count and jmsq's "
					   "own properties"),
				errhint("That takes the right to manage \"%s\".", restorer->arrival.target->name));
	if (restorer->has_lost_sender)
		ereport(WARNING, errcode(ERRCODE_WARNING), errmsg("the copies do not keep user_id"),
				errhint("That takes a superuser, or the database's owner."));
}
