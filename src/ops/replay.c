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
#include "destination/resolve.h"
#include "destination/since.h"
#include "destination/subscription.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "message/tags.h"
#include "ops/history.h"
#include "ops/replay.h"
#include "ops/send.h"
#include "session/rights.h"
#include "shmem/segment.h"

typedef struct Replayer
{
	EventSet events;
	Arrival arrival;
	Changes changes;
} Replayer;

/* Makes the event's message ready for the target.  False leaves it out. */
typedef bool (*EventAction)(const Destination *target, Event *event);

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
	Event *event;

	change_begin(&replayer->changes);
	while ((event = event_set_next(&replayer->events)) != NULL)
	{
		MemoryContextSwitchTo(scratch);
		if (action(replayer->arrival.target, event))
			count += arrival_add(&replayer->changes, &replayer->arrival, &event->message, 1);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	change_end(&replayer->changes);
	event_set_end(&replayer->events);
	UnregisterSnapshot(replayer->events.snapshot);
	MemoryContextDelete(scratch);

	arrival_end(&replayer->arrival);
	return count;
}

/* It keeps its body, headers and properties.  All else is as for a send with no delay. */
static bool
renew(const Destination *target, Event *event)
{
	Message *message = &event->message;

	send_sign(message);
	message->properties =
		properties_with(properties_without_own(message->properties), PROPERTY_REPLAY_OF,
						property_integer(tags_first_id(message)));
	arrival_draw_ids(message, 1);
	message->position.due = message->deliver_at = message->sent_at = segment_stamp();
	message->delivery = (Delivery){0};
	if (target->kind != KIND_SUBSCRIPTION)
		message->sent_to = target->kind == KIND_TOPIC ? cstring_to_text(target->name) : NULL;
	return true;
}

int64
replay_messages(const char *source_name, const char *target_name, TimestampTz since,
				TimestampTz until, const Filter *filter)
{
	const Destination *source = history_open(source_name);
	HistoryQuery query = {.since = since, .until = until, .filter = filter, .is_strict = true};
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
	history_choose(&replayer.events, source, query, 0);
	filter_end_pass(filter);

	replayer.arrival =
		arrival_begin(ORIGIN_REPLAY, create_if_missing(target_name, CREATE_QUEUE, NULL));
	count = run(&replayer, renew);
	lock_end_call(locks);
	return count;
}

/* The copy is the one that the subscription would have had, if it had been there. */
static bool
is_owed(const Destination *subscription, Event *event)
{
	bool is_local = event->pid == MyProcPid && event->at >= MyStartTimestamp;

	return event->message.expires_at > segment_clock() && !(is_local && subscription->no_local);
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

	since_exclude_publishers(subscription, since);
	begin_choosing(&replayer);
	query.filter = filter_compile(subscription->selector);
	foreach (cell, find_topics(subscription))
	{
		const Destination *topic = lfirst(cell);

		if (topic->kind == KIND_TOPIC && topic->retention_ms != 0 &&
			subscription_covers(subscription, topic))
			history_choose(&replayer.events, topic, query, 0);
	}
	replayer.arrival = arrival_begin(ORIGIN_BACKLOG, subscription);
	run(&replayer, is_owed);
}
