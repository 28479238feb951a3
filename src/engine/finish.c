/*
 * finish.c
 *	  Finishes a closed barrier that has no pending member, and sends its follow-up.
 *
 * One transaction deletes the follow-up's row, stores its message and marks the barrier finished,
 * which is why that happens exactly once.  join.c has the protocol that keeps late members in.
 *
 * The rights were checked at the close, as those of a delayed message are at its send.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "base/name.h"
#include "base/subtransaction.h"
#include "destination/create.h"
#include "destination/resolve.h"
#include "engine/arrival.h"
#include "engine/finish.h"
#include "engine/relocate.h"
#include "message/properties.h"
#include "store/catalog.h"
#include "tables/barrier.h"
#include "tables/follow_up.h"

/* Longer than any brief lock is held, and short enough to hold up no other barrier. */
#define PATIENCE "20ms"

#define MAX_ERROR_BYTES 500

typedef struct Finisher
{
	const char *name;
	BarrierId id;
	FollowUp *follow_up; /* that it has sent, or NULL */
} Finisher;

/* NULL if it has finished or gone, or if somebody else is changing it.  Needs the name's lock. */
static Barrier *
read_if_free(const char *name, BarrierId id)
{
	Barrier *barrier = barrier_read(name, NULL);

	return barrier != NULL && barrier->id == id && !barrier_is_finished(barrier) &&
				   !TransactionIdIsValid(barrier->creator) && !TransactionIdIsValid(barrier->ender)
			   ? barrier
			   : NULL;
}

static bool
count_if_complete(BarrierId id, MemberCounts *counts)
{
	Snapshot snapshot;
	bool may_grow;

	CommandCounterIncrement();
	snapshot = catalog_snapshot();
	*counts = tally_sum(id, snapshot, &may_grow);
	UnregisterSnapshot(snapshot);
	return counts->pending == 0 && !may_grow;
}

/* Gives the follow-up that the caller now owes, or NULL. */
static FollowUp *
mark_finished(const char *name, BarrierId id, MemberCounts *counts)
{
	QueueKey key = name_key(name);
	FollowUp *follow_up;
	Barrier *barrier;

	lock_briefly(LOCK_BARRIER, key);
	barrier = read_if_free(name, id);
	follow_up = barrier == NULL ? NULL : follow_up_read(id, NULL);
	if (follow_up != NULL && !TransactionIdIsValid(follow_up->changer) &&
		count_if_complete(id, counts))
	{
		barrier->finished_at = segment_clock();
		barrier->counts = *counts;
		barrier->closing = follow_up->closing;
		barrier->destination = follow_up->destination;
		barrier->last_error = NULL;
		barrier_delete(barrier);
		barrier_insert(barrier);
		follow_up_delete(follow_up);
	}
	else
		follow_up = NULL;
	lock_release(LOCK_BARRIER, key);
	return follow_up;
}

static struct varlena *
untoast(struct varlena *value)
{
	return value == NULL ? NULL : pg_detoast_datum(value);
}

static void
complete_message(Message *message, const char *name, MemberCounts counts)
{
	struct varlena *properties = message->properties;

	properties = properties_with(properties, PROPERTY_FINISHED, property_cstring(name));
	properties =
		properties_with(properties, PROPERTY_ACKNOWLEDGED, property_integer(counts.acknowledged));
	message->properties =
		properties_with(properties, PROPERTY_FAILED, property_integer(counts.failed));
	message->body = untoast(message->body);
	message->body_bytes = untoast(message->body_bytes);
	message->persistent = true;
	message->producer_txid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());
	message->sent_at = message->deliver_at = message->position.due = segment_stamp();
	arrival_draw_ids(message, 1);
}

/* A queue that was dropped is made again.  Gives NULL for a temporary one that has ended. */
static Destination *
find_target(const char *name)
{
	Destination *target = name_is_generated(name) ? resolve_name_for_use(name)
												  : create_if_missing(name, CREATE_QUEUE, NULL);

	if (target != NULL && target->kind == KIND_SUBSCRIPTION)
		resolve_fail_kind(name, KIND_SUBSCRIPTION, "Unsubscribe it, or drop the barrier.");
	return target;
}

/* In the barrier that the follow-up is pending in, its copies take its place, or else it fails. */
static void
send_follow_up(FollowUp *follow_up, const char *name, MemberCounts counts)
{
	bool is_diverted = counts.failed > 0 && follow_up->on_failure != NULL;
	Destination *target = find_target(is_diverted ? follow_up->on_failure : follow_up->destination);
	bool is_sent = target != NULL && (counts.failed == 0 || is_diverted);
	Message *message = &follow_up->message;
	Arrival arrival = {0};
	Changes changes;

	complete_message(message, name, counts);
	if (is_sent)
		arrival = arrival_begin(ORIGIN_FOLLOW_UP, target);
	change_begin(&changes);
	if (message->barrier != 0)
		members_count(&changes.enqueuer.members, message->barrier,
					  (MemberCounts){.pending = -1, .failed = !is_sent});
	if (is_sent)
	{
		message->sent_to = target->kind == KIND_TOPIC ? cstring_to_text(target->name) : NULL;
		arrival_add(&changes, &arrival, message, 1);
	}
	else if (target != NULL)
		relocate_bury(&changes, target, message, DEATH_BARRIER_FAILED,
					  psprintf("%lld of the %lld members of barrier \"%s\" failed",
							   (long long) counts.failed,
							   (long long) counts.failed + counts.acknowledged, name));
	change_end(&changes);
	if (is_sent)
		arrival_end(&arrival);
}

static void
finish(void *argument)
{
	Finisher *finisher = argument;
	int guc_level = NewGUCNestLevel();
	CallLocks locks = lock_begin_call();
	MemberCounts counts;

	set_config_option("lock_timeout", PATIENCE, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	finisher->follow_up = mark_finished(finisher->name, finisher->id, &counts);
	if (finisher->follow_up != NULL)
		send_follow_up(finisher->follow_up, finisher->name, counts);
	lock_end_call(locks);
	AtEOXact_GUC(true, guc_level);
}

static void
note_error(const char *name, BarrierId id, const char *message)
{
	char *error = pnstrdup(message, pg_mbcliplen(message, (int) strlen(message), MAX_ERROR_BYTES));
	QueueKey key = name_key(name);
	Barrier *barrier;

	lock_briefly(LOCK_BARRIER, key);
	barrier = read_if_free(name, id);
	if (barrier != NULL && (barrier->last_error == NULL || strcmp(barrier->last_error, error) != 0))
	{
		barrier->last_error = error;
		barrier_delete(barrier);
		barrier_insert(barrier);
	}
	lock_release(LOCK_BARRIER, key);
}

bool
finish_try(const char *name, BarrierId id)
{
	Finisher finisher = {name, id};
	ErrorData *error = subtransaction_try(finish, &finisher);

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		note_error(name, id, error->message);
	return error == NULL && finisher.follow_up != NULL;
}
