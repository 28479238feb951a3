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
#include "base/name.h"
#include "base/settings.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "destination/since.h"
#include "lock/locks.h"
#include "message/filter.h"
#include "message/tags.h"
#include "ops/send.h"
#include "ops/send_mistake.h"
#include "queue/last_value.h"
#include "queue/shared_bodies.h"
#include "session/effects.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "store/sequence.h"
#include "tables/dedupe.h"

/* A batch is converted a chunk at a time, and each subscription gets a chunk's rows together. */
#define CHUNK_MESSAGES 128
#define CHUNK_BYTES (1024 * 1024)

typedef struct Sender
{
	const SendRequest *request;
	Destination *destination;
	List *queues; /* the destination, or its subscriptions */
	Message template;
	Changes changes;
} Sender;

/* Which messages of a chunk one queue gets. */
typedef struct Share
{
	int count;
	bool gets[CHUNK_MESSAGES];
} Share;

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

	if (destination->kind == KIND_SUBSCRIPTION)
		resolve_fail_kind(name, KIND_SUBSCRIPTION, "Publish to its topic.");
	if (destination->kind == KIND_QUEUE && request->needs_topic)
		resolve_fail_kind(name, KIND_QUEUE, "Use jmsq.send.");
	return destination;
}

static TimestampTz
expiry_after(TimestampTz sent_at, int64 ttl_ms)
{
	return ttl_ms == 0 ? TIME_NEVER : duration_add(sent_at, ttl_ms);
}

TimestampTz
send_default_expiry(const Destination *target, const Destination *queue, TimestampTz sent_at)
{
	return expiry_after(sent_at, (target->default_ttl_ms != 0 ? target : queue)->default_ttl_ms);
}

static TimestampTz
expiry_time(const Sender *sender, const Destination *queue)
{
	TimestampTz sent_at = sender->template.sent_at;

	if (sender->request->ttl_ms != TTL_DEFAULT)
		return expiry_after(sent_at, sender->request->ttl_ms);
	if (settings.default_ttl_ms != 0)
		return expiry_after(sent_at, settings.default_ttl_ms);
	return send_default_expiry(sender->destination, queue, sent_at);
}

void
send_sign(Message *message)
{
	text *user = rights_user_name();

	message->user_id = user == NULL ? NULL : pg_detoast_datum_copy(user);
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
	if (sender->destination->kind == KIND_TOPIC)
		template->sent_to = cstring_to_text(sender->destination->name);

	template->sent_at = segment_stamp();
	template->deliver_at = request->deliver_at != TIME_PAST
							   ? request->deliver_at
							   : duration_add(template->sent_at, request->delay_ms);
	template->position.due = Max(template->sent_at, template->deliver_at);
}

static void
draw_ids(Message *messages, int count, int64 *ids)
{
	int64 first_id = sequence_take_ids(count);

	for (int i = 0; i < count; i++)
		ids[i] = messages[i].position.id = first_id + i;
}

/* Makes messages of some bodies, from "start" on.  Gives how many. */
static int
convert_chunk(const Sender *sender, int start, Message *messages, int64 *ids)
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
	} while (start + count < request->count && count < CHUNK_MESSAGES && bytes < CHUNK_BYTES);

	draw_ids(messages, count, ids + start);
	return count;
}

static void
choose_share(const Destination *queue, const Message *messages, int count, Share *share)
{
	const Filter *filter = filter_compile(queue->selector);

	CHECK_FOR_INTERRUPTS();
	share->count = 0;
	for (int i = 0; i < count; i++)
	{
		share->gets[i] = filter_matches(filter, &messages[i]);
		share->count += share->gets[i];
	}
}

static void
publish(Sender *sender, Message *messages, int count, const Share *shares)
{
	int64 *counters = effects_of(sender->destination->id)->change.counters;

	for (int i = 0; i < count; i++)
	{
		bool is_routed = false;
		int logged_copies = 0;
		ListCell *cell;

		foreach (cell, sender->queues)
			if (shares[foreach_current_index(cell)].gets[i])
			{
				is_routed = true;
				logged_copies += !enqueue_is_unlogged(lfirst(cell), &messages[i]);
			}
		bodies_share(&sender->changes.tables, &messages[i], logged_copies);
		messages[i].expires_at = sender->request->times.expires_at;
		event_log_add(&sender->changes.enqueuer.events, sender->destination, &messages[i],
					  EVENT_PUBLISHED, NULL);
		counters[COUNTER_SENT]++;
		counters[COUNTER_UNROUTED] += !is_routed;
	}
}

static void
store_share(Sender *sender, const Destination *queue, Message *messages, int count,
			const Share *share)
{
	Changes *changes = &sender->changes;
	TimestampTz expires_at = expiry_time(sender, queue);
	bool keeps_last;

	send_mistake_check_expiry(sender->request, &sender->template, expires_at);

	/* All messages of a batch have the same properties. */
	tags_set_last_value(queue, &messages[0]);
	keeps_last = messages[0].last_value_key != 0;
	if (!keeps_last)
		enqueue_check_room(&changes->enqueuer, queue, share->count);

	for (Message *message = messages; message < messages + count; message++)
	{
		if (!share->gets[message - messages])
			continue;
		message->expires_at = expires_at;
		if (keeps_last)
			last_value_send(changes, queue, message);
		else
			enqueue_add(&changes->enqueuer, queue, message);
	}
	effects_of(queue->id)->change.counters[COUNTER_SENT] += share->count;
}

/* It may give the messages other ids. */
static void
deliver_chunk(Sender *sender, Message *messages, int count, int64 *ids)
{
	Share *shares = palloc(list_length(sender->queues) * sizeof(Share));
	List *keep_last = NIL;
	LastValueLock lock = {0};
	ListCell *cell;

	foreach (cell, sender->queues)
	{
		Destination *queue = lfirst(cell);
		Share *share = &shares[foreach_current_index(cell)];

		choose_share(queue, messages, count, share);
		if (share->count > 0 && queue->last_value_property != NULL)
			keep_last = lappend(keep_last, queue);
	}
	if (keep_last != NIL)
		lock = last_value_lock(&sender->changes, keep_last, &messages[0]);
	if (lock.is_overtaken)
		draw_ids(messages, count, ids);

	if (sender->destination->kind == KIND_TOPIC)
		publish(sender, messages, count, shares);
	foreach (cell, sender->queues)
		if (shares[foreach_current_index(cell)].count > 0)
			store_share(sender, lfirst(cell), messages, count,
						&shares[foreach_current_index(cell)]);
	last_value_unlock(lock);
	pfree(shares);
}

static void
send_one(Sender *sender, int64 *id)
{
	const Destination *destination = sender->destination;
	const char *key = destination->dedupe_window_ms > 0 ? sender->request->dedupe_key : NULL;
	Message message;
	int64 first_id;
	bool unlogged;

	convert_chunk(sender, 0, &message, id);
	first_id = *id;
	unlogged = enqueue_is_unlogged(destination, &message);
	if (key != NULL)
		*id = dedupe_enter(destination, key, first_id, unlogged, message.sent_at);
	if (*id != first_id)
	{
		if (!unlogged)
			transaction_confirm_durably();
		return;
	}
	deliver_chunk(sender, &message, 1, id);
	if (key != NULL && *id != first_id)
		dedupe_renumber(destination, key, first_id, *id, unlogged, message.sent_at);
}

static void
send_many(Sender *sender, int64 *ids)
{
	Message *messages = palloc(CHUNK_MESSAGES * sizeof(Message));
	MemoryContext chunk_context =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(chunk_context);

	for (int sent = 0; sent < sender->request->count;)
	{
		int count = convert_chunk(sender, sent, messages, ids);

		deliver_chunk(sender, messages, count, ids + sent);
		sent += count;
		MemoryContextReset(chunk_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(chunk_context);
	pfree(messages);
}

bool
send_messages(SendRequest *request, int64 *ids)
{
	CallLocks locks = lock_begin_call();
	Sender sender;
	ListCell *cell;

	sender.request = request;
	sender.destination = find_destination(request);
	if (sender.destination == NULL)
	{
		lock_end_call(locks);
		return false;
	}
	sender.queues = sender.destination->kind == KIND_TOPIC ? since_route(sender.destination)
														   : list_make1(sender.destination);
	send_mistake_check_properties(request, sender.queues);
	fill_template(&sender);
	request->times.sent_at = sender.template.sent_at;
	request->times.deliver_at = sender.template.deliver_at;
	request->times.expires_at = expiry_time(&sender, sender.destination);

	change_begin(&sender.changes);
	if (request->count == 1)
		send_one(&sender, ids);
	else
		send_many(&sender, ids);
	change_end(&sender.changes);

	foreach (cell, sender.queues)
		removal_take_back_if_ended(lfirst(cell));
	lock_end_call(locks);
	return true;
}
