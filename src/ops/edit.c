/*
 * edit.c
 *	  Cancels, reschedules or amends one waiting message.
 *
 * The row is claimed as a receive claims it, so exactly one of the two gets it.  Whoever else has
 * the row, such as another edit or maintenance, may put a new row in its place.  So an edit waits
 * for such a transaction, and starts again under a new snapshot whenever a row turns out to be
 * gone.
 *
 * What a topic's history holds is a copy too, which a replay or a new subscription would deliver.
 * It follows an edit that names the topic, unless that came too late for every other copy.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/name.h"
#include "destination/resolve.h"
#include "destination/since.h"
#include "engine/arrival.h"
#include "engine/lookup.h"
#include "engine/relocate.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "message/tags.h"
#include "ops/edit.h"
#include "ops/foreign_header.h"
#include "queue/last_value.h"
#include "queue/shared_bodies.h"
#include "queue/state.h"
#include "session/rights.h"
#include "tables/dedupe.h"

typedef struct Edit
{
	/* Changes a message that is put back afterwards.  NULL deletes it. */
	void (*rewrite)(struct Edit *edit, const Destination *queue, Message *message);
	TimestampTz deliver_at;
	int rank;
	const Amendment *amendment;

	const Destination *destination;
	bool may_manage;
	Changes changes;
	MemoryContext scratch; /* for one copy */
	int logged_copies;
	Message shared; /* the amended body, once it is stored for all copies */

	bool is_done;		 /* to some copy */
	TimestampTz sent_at; /* once it is */
	QueueKey sent_to;	 /* likewise; 0 if it is where it was sent */
	bool must_repeat;
	TransactionId other; /* to wait for before that */
} Edit;

/* Gives NULL for a dead-letter queue that has not been needed yet. */
static Destination *
find_destination(const char *name, bool *may_manage)
{
	int rights = rights_on(GetUserId(), name);
	Destination *destination;

	if (!name_is_generated(name) && (rights & RIGHT_SEND) == 0)
		rights_require(name, RIGHT_MANAGE);
	destination = resolve_name(name);
	if (destination == NULL && !resolve_is_unused_dead_letter_queue(name))
		resolve_fail_unknown(name);
	*may_manage = (rights & RIGHT_MANAGE) != 0 || (name_is_generated(name) && destination != NULL &&
												   resolve_is_attached_here(destination));
	return destination;
}

static void
require_sender(const Edit *edit, const Message *message)
{
	if (!rights_is_sender(message->sender, message->user_id))
		rights_require(edit->destination->name, RIGHT_MANAGE);
}

static void
note_done(Edit *edit, const Message *message)
{
	edit->is_done = true;
	edit->sent_at = message->sent_at;
	edit->sent_to = message->sent_to == NULL ? 0 : name_key(text_to_cstring(message->sent_to));
}

static void
rewrite_copy(Edit *edit, const Destination *queue, MessageRow *row)
{
	Changes *changes = &edit->changes;
	Message message;

	relocate_lift(changes, queue, row, REASON_REWRITTEN, NULL, &message);
	message.position.due = Max(message.position.due, message.delivery.retry_at);
	message.delivery.received_at = 0;
	edit->rewrite(edit, queue, &message);

	/* One with no attempt left has nothing to wait for, and maintenance must find it. */
	if (state_is_last_attempt(row, queue, message.delivery.count))
		message.position.due = Min(message.position.due, changes->now);
	arrival_add_stored(changes, ORIGIN_REWRITE, queue, &message);
}

static bool
edit_copy(void *argument, const Destination *queue, MessageRow *row)
{
	Edit *edit = argument;
	Changes *changes = &edit->changes;
	MemoryContext caller = MemoryContextSwitchTo(edit->scratch);
	bool is_superseded = last_value_row_is_superseded(&changes->tables, queue, row);
	MessageState state;
	Message message;

	message_read(row, &message);
	if (!edit->may_manage)
		require_sender(edit, &message);

	claim_enter(&changes->claim, row);
	state = state_shown(row, queue, changes->now);
	edit->must_repeat = row->row->gone;
	if (!row->row->gone && state != STATE_IN_FLIGHT && !row_is_locked_by_me(row->row))
	{
		edit->other = row->row->locker;
		edit->must_repeat = TransactionIdIsValid(edit->other);
		if (!edit->must_repeat && state != STATE_EXPIRED && !is_superseded)
		{
			note_done(edit, &message);
			if (edit->rewrite == NULL)
				change_delete(changes, queue, row, REASON_CANCELLED, NULL);
			else
				rewrite_copy(edit, queue, row);
		}
	}
	claim_leave(&changes->claim);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(edit->scratch);
	return !edit->must_repeat;
}

static bool
count_copy(void *argument, const Destination *queue, MessageRow *row)
{
	((Edit *) argument)->logged_copies += !message_is_unlogged(row);
	return true;
}

static void
edit_copies(Edit *edit, int64 id)
{
	TablePair *tables = &edit->changes.tables;
	Snapshot snapshot;

	/* A redrive would deliver a dead letter as it is, but at a time of its own. */
	bool with_dead = edit->rewrite == NULL || edit->amendment != NULL;

	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	edit->logged_copies = 0;
	if (edit->amendment != NULL && edit->destination->kind == KIND_TOPIC)
		lookup_message(tables, edit->destination, id, with_dead, snapshot, count_copy, edit);
	lookup_message(tables, edit->destination, id, with_dead, snapshot, edit_copy, edit);
	UnregisterSnapshot(snapshot);
}

/* Puts another event in the place of the one that a cursor is at. */
static void
edit_event(Edit *edit, EventCursor *cursor)
{
	const Destination *topic = edit->destination;
	Row *row = &cursor->cursor.row;
	Event *event = &cursor->event;
	HeapTuple tuple;

	if (!edit->may_manage)
		require_sender(edit, &event->message);
	note_done(edit, &event->message);
	store_delete(row->store, &row->tuple.t_self);
	if (edit->rewrite != NULL)
		edit->rewrite(edit, topic, &event->message);
	else
	{
		event->kind = EVENT_WITHDRAWN;
		event_log_add(&edit->changes.enqueuer.events, topic, &event->message, EVENT_CANCELLED,
					  NULL);
	}
	tuple = event_form(row->store, event);
	enqueue_insert(row->store, &tuple, 1);
}

/* The id's lock makes the look and the delete one step. */
static void
edit_history(Edit *edit, int64 id)
{
	const Destination *topic = edit->destination;
	TablePair tables = table_pair_open(STORE_EVENT, RowExclusiveLock);
	TimestampTz horizon = Max(event_log_horizon(topic, edit->changes.now),
							  event_last_cut(&tables, topic->id.key, NULL));
	bool is_found = false;

	lock_briefly(LOCK_MESSAGE_ID, id);
	for (int unlogged = 0; unlogged < 2 && !is_found; unlogged++)
	{
		EventCursor cursor;
		const Event *event;

		event_cursor_open_message(&cursor, table_pair_get(&tables, unlogged), topic->id.key, id,
								  NULL);
		while (!is_found && (event = event_cursor_next(&cursor)) != NULL)
			is_found = event->at >= horizon && (event->kind == EVENT_UNROUTED ||
												(event->kind == EVENT_PUBLISHED && edit->is_done));
		edit->other = is_found ? cursor.cursor.row.locker : InvalidTransactionId;
		edit->must_repeat = TransactionIdIsValid(edit->other);
		if (is_found && !edit->must_repeat)
			edit_event(edit, &cursor);
		event_cursor_close(&cursor);
	}
	lock_release(LOCK_MESSAGE_ID, id);
	table_pair_close(&tables);
}

/* A copy that is edited twice comes out the same. */
static bool
run(Edit *edit, const char *name, int64 id)
{
	const Destination *destination = find_destination(name, &edit->may_manage);
	bool keeps_history;

	if (destination == NULL)
		return false;
	keeps_history = destination->kind == KIND_TOPIC && destination->retention_ms > 0;
	if (keeps_history)
		since_begin_change(destination);
	edit->destination = destination;
	edit->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "jmsq edit", ALLOCSET_DEFAULT_SIZES);
	do
	{
		CHECK_FOR_INTERRUPTS();
		edit->must_repeat = false;
		edit->other = InvalidTransactionId;
		change_begin(&edit->changes);
		edit_copies(edit, id);
		if (keeps_history && !edit->must_repeat)
			edit_history(edit, id);
		change_end(&edit->changes);
		if (TransactionIdIsValid(edit->other))
			lock_wait_for_transaction(edit->other);
	} while (edit->must_repeat);
	if (keeps_history)
		since_end_change(destination);
	MemoryContextDelete(edit->scratch);
	return edit->is_done;
}

/* The key of a published message is its topic's, so it stays if only one copy is cancelled. */
bool
edit_cancel(const char *name, int64 id)
{
	Edit edit = {0};
	const Destination *first;

	if (!run(&edit, name, id))
		return false;
	first = edit.sent_to == 0 ? NULL : resolve_key(edit.sent_to);
	if (edit.destination->kind == KIND_TOPIC || first == NULL || first->kind != KIND_TOPIC)
		dedupe_forget_message(id, edit.sent_at);
	return true;
}

static void
reschedule(Edit *edit, const Destination *queue, Message *message)
{
	if (edit->rank != RANK_KEPT)
		message->position.rank = edit->rank;
	if (edit->deliver_at == TIME_KEPT)
		return;

	message->deliver_at = edit->deliver_at;
	message->position.due = Max(edit->deliver_at, edit->changes.now);
	if (message->expires_at <= message->position.due)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("message %lld expires at %s, before it would be due",
					   (long long) message->position.id, timestamptz_to_str(message->expires_at)),
				errhint("Choose an earlier time. Or cancel it, and send it again."));
}

bool
edit_reschedule(const char *name, int64 id, TimestampTz deliver_at, int rank)
{
	return run(&(Edit){.rewrite = reschedule, .deliver_at = deliver_at, .rank = rank}, name, id);
}

/* The first logged copy has the new body stored for all, if that pays. */
static void
amend_body(Edit *edit, const Destination *queue, Message *message)
{
	const Amendment *amendment = edit->amendment;
	bool can_share = queue->kind != KIND_TOPIC && !enqueue_is_unlogged(queue, message);

	if (can_share && edit->shared.shares_body)
	{
		message->body_type = edit->shared.body_type;
		message->body = message->body_bytes = NULL;
		message->amended_at = edit->shared.amended_at;
		message->shares_body = true;
		return;
	}
	body_replace(&amendment->converter, amendment->body, message);
	message->shares_body = false;
	if (can_share)
	{
		message->amended_at = segment_stamp();
		bodies_share(&edit->changes.tables, message, edit->logged_copies);
		edit->shared = *message;
	}
}

static void
amend(Edit *edit, const Destination *queue, Message *message)
{
	const Amendment *amendment = edit->amendment;
	Message old = *message;

	if (!amendment->body.isnull)
		amend_body(edit, queue, message);
	if (!amendment->has_properties)
		return;

	foreign_header_refuse_new(amendment->properties, message->properties);
	message->properties = properties_replace(message->properties, amendment->properties);
	tags_set_tenant(queue, message);
	if (tags_last_value_key(queue, message) == tags_last_value_key(queue, &old))
		return;
	last_value_retire(&edit->changes.tables, queue, &old);
	tags_set_last_value(queue, message);
	if (message->last_value_key != 0)
		last_value_replace_earlier(&edit->changes, queue, message);
}

bool
edit_amend(const char *name, int64 id, const Amendment *amendment)
{
	return run(&(Edit){.rewrite = amend, .amendment = amendment}, name, id);
}
