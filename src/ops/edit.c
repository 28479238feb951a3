/*
 * edit.c
 *	  Cancels, reschedules or amends one waiting message.
 *
 * The row is claimed as a receive claims it, so exactly one of the two gets it.  Whoever else has
 * the row, such as another edit or maintenance, may put a new row in its place.  So an edit waits
 * for such a transaction, and starts again under a new snapshot whenever a row turns out to be
 * gone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/mistake.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "engine/lookup.h"
#include "engine/relocate.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "message/tags.h"
#include "ops/edit.h"
#include "queue/state.h"
#include "session/rights.h"
#include "tables/dedupe.h"

typedef struct Edit
{
	/* Changes a message that is put back afterwards.  NULL deletes it. */
	void (*rewrite)(const struct Edit *edit, const Destination *queue, Message *message);
	TimestampTz deliver_at;
	int rank;
	const Amendment *amendment;

	const Destination *destination;
	bool may_manage;
	Changes changes;
	bool is_done;		 /* to some copy */
	TimestampTz sent_at; /* once it is */
	char *sent_to;		 /* likewise; NULL if it is where it was sent */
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
	text *user = rights_user_name();

	if (user == NULL || message->user_id == NULL ||
		strcmp(text_to_cstring(user), text_to_cstring(message->user_id)) != 0)
		rights_require(edit->destination->name, RIGHT_MANAGE);
}

static bool
edit_copy(void *argument, const Destination *queue, MessageRow *row)
{
	Edit *edit = argument;
	Changes *changes = &edit->changes;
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
		if (!edit->must_repeat && state != STATE_EXPIRED)
		{
			edit->is_done = true;
			edit->sent_at = message.sent_at;
			edit->sent_to = message.sent_to == NULL ? NULL : text_to_cstring(message.sent_to);
			if (edit->rewrite == NULL)
				change_delete(changes, queue, row, REASON_CANCELLED, NULL);
			else
			{
				relocate_lift(changes, queue, row, REASON_REWRITTEN, NULL, &message);
				message.position.due = Max(message.position.due, message.delivery.retry_at);
				message.delivery.received_at = 0;
				edit->rewrite(edit, queue, &message);

				/* One with no attempt left has nothing to wait for, and maintenance must find it.
				 */
				if (state_is_last_attempt(row, queue, message.delivery.count))
					message.position.due = Min(message.position.due, changes->now);
				enqueue_again(&changes->enqueuer, queue, &message);
			}
		}
	}
	claim_leave(&changes->claim);
	return !edit->must_repeat;
}

/* A copy that is edited twice comes out the same. */
static bool
run(Edit *edit, const char *name, int64 id)
{
	edit->destination = find_destination(name, &edit->may_manage);
	edit->must_repeat = edit->destination != NULL;
	while (edit->must_repeat)
	{
		Snapshot snapshot;

		CHECK_FOR_INTERRUPTS();
		edit->must_repeat = false;
		edit->other = InvalidTransactionId;
		CommandCounterIncrement();
		snapshot = RegisterSnapshot(GetLatestSnapshot());
		change_begin(&edit->changes);
		lookup_message(&edit->changes.tables, edit->destination, id, snapshot, edit_copy, edit);
		change_end(&edit->changes);
		UnregisterSnapshot(snapshot);
		if (TransactionIdIsValid(edit->other))
			lock_wait_for_transaction(edit->other);
	}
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
	first = edit.sent_to == NULL ? NULL : resolve_name(edit.sent_to);
	if (edit.destination->kind == KIND_TOPIC || first == NULL || first->kind != KIND_TOPIC)
		dedupe_forget_message(id, edit.sent_at);
	return true;
}

static void
reschedule(const Edit *edit, const Destination *queue, Message *message)
{
	if (edit->rank != RANK_KEPT)
		message->position.rank = edit->rank;
	if (edit->deliver_at == TIME_KEPT)
		return;
	message->deliver_at = edit->deliver_at;
	message->position.due = Max(edit->deliver_at, edit->changes.now);
	if (message->expires_at <= message->position.due)
		mistake_warn("the rescheduled message expires before it is due",
					 "Its time to live still counts from the send. Cancel it, and send it again.");
}

bool
edit_reschedule(const char *name, int64 id, TimestampTz deliver_at, int rank)
{
	return run(&(Edit){.rewrite = reschedule, .deliver_at = deliver_at, .rank = rank}, name, id);
}

static void
amend(const Edit *edit, const Destination *queue, Message *message)
{
	const Amendment *amendment = edit->amendment;

	if (!amendment->body.isnull)
	{
		body_replace(&amendment->converter, amendment->body, message);
		message->shares_body = false;
	}
	if (amendment->has_properties)
	{
		message->properties = properties_replace(message->properties, amendment->properties);
		tags_set_tenant(queue, message);
		if (message->last_value_key != 0)
			tags_set_last_value(queue, message);
	}
}

bool
edit_amend(const char *name, int64 id, const Amendment *amendment)
{
	return run(&(Edit){.rewrite = amend, .amendment = amendment}, name, id);
}
