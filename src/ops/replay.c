/*
 * replay.c
 *	  Makes messages from history: anew for a target, or as a new subscription's backlog.
 *
 * The events are all chosen before the first message is made, so a topic can be replayed to itself.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/pattern.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "destination/since.h"
#include "destination/subscription.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "message/tags.h"
#include "ops/history.h"
#include "ops/replay.h"
#include "ops/send.h"
#include "queue/last_value.h"
#include "session/effects.h"
#include "session/rights.h"
#include "shmem/segment.h"
#include "store/sequence.h"

typedef struct Replayer
{
	EventSet events;
	Destination *target;
	List *queues; /* the target, or its subscriptions */
	Changes changes;
} Replayer;

/* Gives whether it made a message of the event. */
typedef bool (*EventAction)(Replayer *replayer, Event *event);

/* Whatever the isolation level, this reads all that has been committed, as a receive does. */
static void
begin_choosing(Replayer *replayer)
{
	CommandCounterIncrement();
	event_set_begin(&replayer->events, RegisterSnapshot(GetLatestSnapshot()));
}

static int64
run(Replayer *replayer, EventAction action)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "jmsq replay", ALLOCSET_DEFAULT_SIZES);
	int64 count = 0;
	ListCell *cell;
	Event *event;

	change_begin(&replayer->changes);
	while ((event = event_set_next(&replayer->events)) != NULL)
	{
		MemoryContextSwitchTo(scratch);
		count += action(replayer, event);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	change_end(&replayer->changes);
	event_set_end(&replayer->events);
	UnregisterSnapshot(replayer->events.snapshot);
	MemoryContextDelete(scratch);

	foreach (cell, replayer->queues)
		removal_take_back_if_ended(lfirst(cell));
	return count;
}

/* False if the queue's selector rules the message out. */
static bool
offer(Replayer *replayer, const Destination *queue, Message *message)
{
	if (!filter_matches(filter_compile(queue->selector), message))
		return false;
	tags_set_last_value(queue, message);
	if (message->last_value_key != 0)
	{
		LastValueLock lock =
			last_value_lock(&replayer->changes, list_make1((void *) queue), message);

		last_value_send(&replayer->changes, queue, message);
		last_value_unlock(lock);
	}
	else
	{
		enqueue_check_room(&replayer->changes.enqueuer, queue, 1);
		enqueue_add(&replayer->changes.enqueuer, queue, message);
	}
	effects_of(queue->id)->change.counters[COUNTER_SENT]++;
	return true;
}

/* It keeps its body, headers and properties.  All else is as for a send with no delay. */
static void
renew(Message *message, const Destination *target)
{
	send_sign(message);
	message->properties =
		properties_with(properties_without_own(message->properties), PROPERTY_REPLAY_OF,
						property_integer(message->position.id));
	message->position.id = sequence_take_ids(1);
	message->position.due = message->deliver_at = message->sent_at = segment_stamp();
	message->delivery = (Delivery){0};
	if (target->kind != KIND_SUBSCRIPTION)
		message->sent_to = target->kind == KIND_TOPIC ? cstring_to_text(target->name) : NULL;
}

static void
set_expiry(Message *message, const Destination *target, const Destination *queue)
{
	message->expires_at = send_default_expiry(target, queue, message->sent_at);
}

static bool
send_again(Replayer *replayer, Event *event)
{
	const Destination *target = replayer->target;
	Message *message = &event->message;
	bool is_routed = false;
	int64 *counters;
	ListCell *cell;

	renew(message, target);
	foreach (cell, replayer->queues)
	{
		set_expiry(message, target, lfirst(cell));
		is_routed |= offer(replayer, lfirst(cell), message);
	}
	if (target->kind != KIND_TOPIC)
		return is_routed;

	set_expiry(message, target, target);
	event_log_add(&replayer->changes.enqueuer.events, target, message, EVENT_PUBLISHED, NULL);
	counters = effects_of(target->id)->change.counters;
	counters[COUNTER_SENT]++;
	counters[COUNTER_UNROUTED] += !is_routed;
	return true;
}

int64
replay_messages(const char *source_name, const char *target_name, TimestampTz since,
				TimestampTz until, const Filter *filter)
{
	const Destination *source = history_open(source_name);
	HistoryQuery query = {.since = since, .until = until, .filter = filter};
	CallLocks locks = lock_begin_call();
	Replayer replayer;
	int64 count;

	resolve_with_right(target_name, RIGHT_MANAGE);
	if (source == NULL)
		resolve_fail_unknown(source_name);
	if (!history_is_kept(source))
		return 0;

	query.kind = source->kind == KIND_TOPIC ? EVENT_PUBLISHED : EVENT_ACKNOWLEDGED;
	begin_choosing(&replayer);
	history_choose_all(&replayer.events, source, query);
	filter_end_pass(filter);

	replayer.target = create_if_missing(target_name, CREATE_QUEUE, NULL);
	replayer.queues = replayer.target->kind == KIND_TOPIC ? since_route(replayer.target)
														  : list_make1(replayer.target);
	count = run(&replayer, send_again);
	lock_end_call(locks);
	return count;
}

/* The copy is the one that the subscription would have had, if it had been there. */
static bool
copy_published(Replayer *replayer, Event *event)
{
	bool is_local = event->pid == MyProcPid && event->at >= MyStartTimestamp;

	if (event->message.expires_at <= segment_clock() || (is_local && replayer->target->no_local))
		return false;
	return offer(replayer, replayer->target, &event->message);
}

static List *
find_topics(const Destination *subscription)
{
	Destination *topic;

	if (pattern_has_wildcard(subscription->topic))
		return destination_read_all();
	topic = resolve_name(subscription->topic);
	return topic != NULL && history_is_kept(topic) ? list_make1(topic) : NIL;
}

void
replay_backlog(const char *name, TimestampTz since)
{
	HistoryQuery query = {.since = since, .until = TIME_NEVER, .kind = EVENT_PUBLISHED};
	Destination *subscription = resolve_name(name);
	Replayer replayer;
	ListCell *cell;

	since_exclude_publishers(subscription->topic);
	begin_choosing(&replayer);
	query.filter = filter_compile(subscription->selector);
	foreach (cell, find_topics(subscription))
	{
		const Destination *topic = lfirst(cell);

		if (topic->kind == KIND_TOPIC && topic->retention_ms != 0 &&
			subscription_covers(subscription, topic))
			history_choose_all(&replayer.events, topic, query);
	}
	replayer.target = subscription;
	replayer.queues = list_make1(subscription);
	run(&replayer, copy_published);
}
