/*
 * send.c
 *	  Sends messages to a queue, or publishes them to a topic's subscriptions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/duration.h"
#include "base/mistake.h"
#include "base/name.h"
#include "base/settings.h"
#include "destination/create.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "ops/foreign_header.h"
#include "ops/send.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "tables/dedupe.h"

/* A batch is converted a chunk at a time, and each subscription gets a chunk's rows together. */
#define CHUNK_BYTES (1024 * 1024)

typedef struct Sender
{
	const SendRequest *request;
	Arrival arrival;
	Message template;
	Changes changes;
	int64 first_id; /* of the reserved ones, or 0 if ids are to be drawn */
} Sender;

static void
check_kind(const SendRequest *request, const Destination *destination)
{
	if (destination->kind == KIND_SUBSCRIPTION)
		resolve_fail_kind(request->destination, KIND_SUBSCRIPTION, "Publish to its topic.");
	if (destination->kind == KIND_QUEUE && request->needs_topic)
		resolve_fail_not_topic(destination, "Use jmsq.send.");
}

static Destination *
find_destination(const SendRequest *request)
{
	const char *name = request->destination;
	Destination *destination;

	if (request->may_be_gone && name_is_generated(name))
	{
		destination = resolve_name_for_use(name);
		if (destination == NULL)
			return NULL;
	}
	else
		destination = create_for_sender(name, request->needs_topic ? CREATE_TOPIC : CREATE_QUEUE);

	check_kind(request, destination);
	return destination;
}

/*
 * Ids say which of two values is the last.  A topic's history is copied to a late subscriber under
 * the ids and times of sending, which must then be unique.
 */
static bool
takes_reserved(const Arrival *arrival)
{
	ListCell *cell;

	foreach (cell, arrival->queues)
		if (((Destination *) lfirst(cell))->last_value_property != NULL)
			return false;
	return arrival->target->kind != KIND_TOPIC || arrival->target->retention_ms == 0;
}

void
send_sign(Message *message)
{
	text *user = rights_user_name();

	message->user_id = user == NULL ? NULL : pg_detoast_datum_copy(user);
	message->sender = GetUserId();
	message->app_id = cstring_to_text(application_name);
	message->producer_txid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());
}

static void
fill_template(Sender *sender)
{
	const SendRequest *request = sender->request;
	Message *template = &sender->template;

	*template = request->headers;
	send_sign(template);
	if (sender->arrival.target->kind == KIND_TOPIC)
		template->sent_to = cstring_to_text(sender->arrival.target->name);

	template->sent_at = segment_stamp();
	template->deliver_at = request->deliver_at != TIME_PAST
							   ? request->deliver_at
							   : duration_add(template->sent_at, request->delay_ms);
	template->position.due = Max(template->sent_at, template->deliver_at);

	/* Due times are unique unless they are delayed, so an id that is used twice does no harm. */
	sender->first_id = template->deliver_at == template->sent_at &&
							   request->reserved.first_id != 0 && takes_reserved(&sender->arrival)
						   ? request->reserved.first_id
						   : 0;
	if (sender->first_id != 0)
		template->deliver_at = template->sent_at =
			Min(template->sent_at, request->reserved.sent_at);
}

/* Makes messages of some bodies, from "start" on.  Gives how many. */
static int
convert_chunk(const Sender *sender, int start, Message *messages)
{
	const SendRequest *request = sender->request;
	Size bytes = 0;
	int count = 0;

	Assert(start < request->count);
	do
	{
		NullableDatum body = {request->bodies[start + count], request->body_is_null[start + count]};
		Message *message = &messages[count];

		CHECK_FOR_INTERRUPTS();
		*message = sender->template;
		body_convert(&request->converter, body, message);
		if (message->body != NULL || message->body_bytes != NULL)
			bytes += VARSIZE_ANY(message->body != NULL ? message->body : message->body_bytes);
		count++;
	} while (start + count < request->count && count < MAX_ARRIVING && bytes < CHUNK_BYTES);

	if (sender->first_id == 0)
		arrival_draw_ids(messages, count);
	else
		for (int i = 0; i < count; i++)
			messages[i].position.id = sender->first_id + start + i;
	return count;
}

static void
send_one(Sender *sender, int64 *id)
{
	const Destination *destination = sender->arrival.target;
	const char *key = destination->dedupe_window_ms > 0 ? sender->request->dedupe_key : NULL;
	Message message;
	int64 first_id;
	bool unlogged;

	convert_chunk(sender, 0, &message);
	first_id = message.position.id;
	unlogged = enqueue_is_unlogged(destination, &message);
	*id = key == NULL ? 0 : dedupe_enter(destination, key, first_id, unlogged, message.sent_at);
	if (*id != 0)
	{
		if (!unlogged)
			transaction_confirm_durably();
		return;
	}
	arrival_add(&sender->changes, &sender->arrival, &message, 1);
	*id = message.position.id;
	if (key != NULL && *id != first_id)
		dedupe_renumber(destination, key, first_id, *id, unlogged, message.sent_at);
}

static void
send_many(Sender *sender, int64 *ids)
{
	Message *messages = palloc(MAX_ARRIVING * sizeof(Message));
	MemoryContext chunk_context =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(chunk_context);

	for (int sent = 0; sent < sender->request->count;)
	{
		int count = convert_chunk(sender, sent, messages);

		arrival_add(&sender->changes, &sender->arrival, messages, count);
		for (int i = 0; i < count; i++)
			ids[sent++] = messages[i].position.id;
		MemoryContextReset(chunk_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(chunk_context);
	pfree(messages);
}

/* A queue that can be full should say so at the send, and not at some later commit. */
bool
send_may_wait(const SendRequest *request, int64 *ttl_ms)
{
	const char *name = request->destination;
	const Destination *destination = request->may_be_gone && name_is_generated(name)
										 ? resolve_name(name)
										 : resolve_with_right(name, RIGHT_SEND);
	Arrival arrival;
	ListCell *cell;

	*ttl_ms = settings.default_ttl_ms;
	if (destination == NULL)
	{
		if (!name_is_generated(name))
			name_check_new(name);
		return true;
	}
	check_kind(request, destination);
	if (*ttl_ms == 0)
		*ttl_ms = destination->default_ttl_ms;

	arrival = arrival_begin(ORIGIN_SEND, destination);
	arrival_end(&arrival);
	foreach (cell, arrival.queues)
		if (((Destination *) lfirst(cell))->max_length != 0)
			return false;
	return takes_reserved(&arrival);
}

bool
send_messages(SendRequest *request, int64 *ids)
{
	CallLocks locks = lock_begin_call();
	const Destination *destination = find_destination(request);
	Sender sender;

	if (destination == NULL)
	{
		lock_end_call(locks);
		return false;
	}
	sender.request = request;
	sender.arrival = arrival_begin(ORIGIN_SEND, destination);
	foreign_header_apply(request, sender.arrival.queues);
	sender.arrival.ttl_ms = request->ttl_ms;
	fill_template(&sender);
	request->times.sent_at = sender.template.sent_at;
	request->times.deliver_at = sender.template.deliver_at;
	request->times.expires_at = arrival_expiry(&sender.arrival, destination, &sender.template);
	if (request->times.expires_at != TIME_NEVER &&
		request->times.expires_at <= request->times.deliver_at)
		mistake_warn("message expires before it is due",
					 "The delay and ttl_ms both count from the send. Add the delay to ttl_ms.");

	change_begin(&sender.changes);
	if (request->count == 1)
		send_one(&sender, ids);
	else
		send_many(&sender, ids);
	change_end(&sender.changes);

	arrival_end(&sender.arrival);
	lock_end_call(locks);
	return true;
}
