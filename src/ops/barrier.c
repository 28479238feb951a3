/*
 * barrier.c
 *	  Closes, drops and describes barriers.
 *
 * Closing adds the follow-up's row and leaves the barrier's own alone, so no join waits for it.
 * engine/join.c has the protocol.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/digest.h"
#include "base/errors.h"
#include "base/name.h"
#include "destination/create.h"
#include "destination/resolve.h"
#include "engine/finish.h"
#include "engine/join.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "ops/barrier.h"
#include "ops/foreign_header.h"
#include "ops/send.h"
#include "session/rights.h"

#define MAX_DEPTH 1000

/* A transaction that closes more than this leaves the rest to the worker. */
#define MAX_FINISHED_AT_COMMIT 32

/* Of each kind. */
#define MAX_TROUBLED 10

/* The Barriers that this transaction has closed, in TopTransactionContext. */
static List *just_closed = NIL;

/* That is legal, but a mistyped name would start the next step before the work. */
static void
note_if_empty(const char *name)
{
	const Barrier *barrier = barrier_read(name, NULL);

	if (barrier != NULL && barrier->counts.acknowledged + barrier->counts.failed == 0)
		ereport(NOTICE, errmsg("barrier \"%s\" has no members, so its follow-up is sent now", name),
				errhint("If it should have some, compare the name with their %s. Case counts.",
						PROPERTY_JOIN));
}

/*
 * A barrier with no pending member finishes with the commit that closes it.  That is not done in
 * the call, since its transaction may go on to add the members.
 */
static void
on_transaction_event(XactEvent event, void *arg)
{
	List *barriers = just_closed;

	just_closed = NIL;
	if (event != XACT_EVENT_PRE_COMMIT || barriers == NIL)
		return;
	PushActiveSnapshot(GetLatestSnapshot());
	foreach_ptr (const Barrier, barrier, barriers)
		if (finish_try(barrier->name, barrier->id))
			note_if_empty(barrier->name);
	PopActiveSnapshot();
}

/* The callback that is registered last runs first, so session/transaction.c sees this work. */
static void
finish_at_commit(const Barrier *barrier)
{
	static bool is_registered = false;
	MemoryContext caller;
	Barrier *copy;

	if (!is_registered)
		RegisterXactCallback(on_transaction_event, NULL);
	is_registered = true;
	if (list_length(just_closed) == MAX_FINISHED_AT_COMMIT)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	copy = palloc(sizeof(Barrier));
	*copy = (Barrier){.id = barrier->id, .name = pstrdup(barrier->name)};
	just_closed = lappend(just_closed, copy);
	MemoryContextSwitchTo(caller);
}

static void
check_target(const char *name)
{
	if (name != NULL && create_for_sender(name, CREATE_QUEUE)->kind == KIND_SUBSCRIPTION)
		resolve_fail_kind(name, KIND_SUBSCRIPTION, "Name its topic.");
}

/* Of their text in any order: jsonb's own form depends on the machine and the encoding. */
static int64
digest_properties(Jsonb *properties)
{
	JsonbIterator *iterator = JsonbIteratorInit(&properties->root);
	JsonbValue key;
	JsonbValue value;
	int64 digest = 0;

	while (properties_next(&iterator, &key, &value))
		digest ^= digest_string(digest_text(0, key.val.string.val, key.val.string.len),
								JsonbToCString(NULL, &JsonbValueToJsonb(&value)->root, 0));
	return digest;
}

static int64
digest_arguments(const FollowUp *follow_up)
{
	const Message *message = &follow_up->message;
	int64 digest = digest_string(message->body_type, follow_up->destination);

	digest = digest_string(digest, follow_up->on_failure != NULL ? follow_up->on_failure : "");
	if (message->properties != NULL)
		digest ^= digest_properties((Jsonb *) message->properties);
	if (message->body != NULL)
		return digest_string(digest, text_to_cstring(message->body));
	if (message->body_bytes != NULL)
	{
		bytea *bytes = pg_detoast_datum_packed(message->body_bytes);

		return digest_bytes(digest, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
	}
	return digest;
}

/* Gives a barrier that is open, with its exclusive lock; or NULL if it was closed in this way. */
static Barrier *
lock_if_open(const char *name, int64 closing)
{
	for (;;)
	{
		Barrier *barrier = join_lock_barrier(name);
		FollowUp *earlier = barrier_is_finished(barrier) ? NULL : follow_up_read(barrier->id, NULL);

		if (earlier == NULL && !barrier_is_finished(barrier))
			return barrier;
		lock_release(LOCK_BARRIER, name_key(name));
		if (earlier != NULL && TransactionIdIsValid(earlier->changer))
			lock_wait_for_transaction(earlier->changer);
		else if (closing == (earlier != NULL ? earlier->closing : barrier->closing))
			return NULL;
		else
			ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
					errmsg("barrier \"%s\" was closed with other arguments", name),
					errhint("Use another name, or free this one with jmsq.drop_barrier."));
	}
}

/*
 * Raises an error if the barrier would wait for itself.  If that depends on another transaction,
 * gives that one.  LOCK_NESTING joins this to the insert, so two closes cannot make a cycle
 * together.
 */
static TransactionId
check_nesting(const Barrier *barrier, BarrierId parent)
{
	TransactionId other = InvalidTransactionId;
	const FollowUp *above;

	for (int depth = 1; parent != barrier->id; depth++)
	{
		if (parent == 0 || (above = follow_up_read(parent, NULL)) == NULL)
			return InvalidTransactionId;
		if (depth == MAX_DEPTH)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("barrier \"%s\" is nested over %d deep", barrier->name, MAX_DEPTH));
		if (TransactionIdIsValid(above->changer))
			other = above->changer;
		parent = above->message.barrier;
	}
	if (!TransactionIdIsValid(other))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("barrier \"%s\" would wait for its own follow-up", barrier->name),
				errhint("Have the follow-up join a barrier that this one does not wait for."));
	return other;
}

/* Gives NULL if another transaction has closed it in the same way meanwhile. */
static Barrier *
add_follow_up(const char *name, const FollowUp *follow_up)
{
	BarrierId parent = follow_up->message.barrier;
	Barrier *barrier;

	while ((barrier = lock_if_open(name, follow_up->closing)) != NULL)
	{
		TransactionId other;

		lock_briefly(LOCK_NESTING, 0);
		other = check_nesting(barrier, parent);
		if (!TransactionIdIsValid(other))
			follow_up_insert(barrier->id, follow_up);
		lock_release(LOCK_NESTING, 0);
		lock_release(LOCK_BARRIER, name_key(name));
		if (!TransactionIdIsValid(other))
			break;
		lock_wait_for_transaction(other);
	}
	return barrier;
}

bool
barrier_close(const char *name, FollowUp *follow_up)
{
	CallLocks locks = lock_begin_call();
	Message *message = &follow_up->message;
	const char *parent;
	Barrier *barrier;

	join_check_name(name);
	foreign_header_refuse_new(message->properties, NULL);
	check_target(follow_up->destination);
	check_target(follow_up->on_failure);
	lock_end_call(locks);
	message->persistent = true;
	send_sign(message);
	parent = join_take_request(message);
	follow_up->closing = digest_arguments(follow_up);

	/* A repeat must not join again, since the other barrier may have finished. */
	if (parent != NULL)
	{
		if (lock_if_open(name, follow_up->closing) == NULL)
			return false;
		lock_release(LOCK_BARRIER, name_key(name));
		message->barrier = join_reserve(parent, 1);
	}

	barrier = add_follow_up(name, follow_up);
	if (barrier != NULL)
	{
		tally_add(barrier->id, false, (MemberCounts){0});
		finish_at_commit(barrier);
	}
	else if (parent != NULL)
		tally_add(message->barrier, false, (MemberCounts){.pending = -1});
	return barrier != NULL;
}

/* Its members keep an id that no barrier has, and the fold throws their tallies away. */
static void
delete_barrier(const Barrier *barrier, FollowUp *follow_up)
{
	barrier_delete(barrier);
	tally_add(barrier->id, false, (MemberCounts){0});
	if (follow_up == NULL)
		return;
	follow_up_delete(follow_up);
	if (follow_up->message.barrier != 0)
		tally_add(follow_up->message.barrier, false, (MemberCounts){.pending = -1, .failed = 1});
}

bool
barrier_drop(const char *name)
{
	QueueKey key = name_key(name);

	join_check_name(name);
	for (;;)
	{
		TransactionId other = InvalidTransactionId;
		Barrier *barrier;

		lock_briefly(LOCK_BARRIER, key);
		barrier = barrier_read(name, NULL);
		if (barrier != NULL)
		{
			FollowUp *follow_up = follow_up_read(barrier->id, NULL);

			other = TransactionIdIsValid(barrier->ender)	 ? barrier->ender
					: TransactionIdIsValid(barrier->creator) ? barrier->creator
					: follow_up != NULL						 ? follow_up->changer
															 : InvalidTransactionId;
			if (!TransactionIdIsValid(other))
				delete_barrier(barrier, follow_up);
		}
		lock_release(LOCK_BARRIER, key);
		if (!TransactionIdIsValid(other))
			return barrier != NULL;
		lock_wait_for_transaction(other);
	}
}

static bool
is_listed(const char *name)
{
	return rights_on(GetUserId(), name) != 0 || rights_may_monitor();
}

Barrier *
barrier_describe(const char *name)
{
	Snapshot snapshot = GetActiveSnapshot();
	Barrier *barrier = is_listed(name) ? barrier_read(name, snapshot) : NULL;
	FollowUp *follow_up;
	bool unused;

	if (barrier == NULL || barrier_is_finished(barrier))
		return barrier;
	barrier->counts = tally_sum(barrier->id, snapshot, &unused);
	follow_up = follow_up_read(barrier->id, snapshot);
	barrier->destination = follow_up != NULL ? follow_up->destination : NULL;
	if (barrier->destination != NULL && barrier->counts.pending == 0 && lock_is_restoring())
		barrier->last_error = "the connection that restored this database is still open";
	return barrier;
}

typedef struct Troubled
{
	TimestampTz before;
	bool is_restoring;
	MemoryContext scratch;
	List *open;
	List *failing;
} Troubled;

/* The list that has room for this barrier, or NULL if it belongs in none. */
static List **
find_list(Troubled *troubled, const Barrier *row)
{
	bool may_fail = (row->last_error != NULL || troubled->is_restoring) &&
					list_length(troubled->failing) < MAX_TROUBLED;
	bool may_be_open =
		row->created_at <= troubled->before && list_length(troubled->open) < MAX_TROUBLED;
	const Barrier *barrier;

	if (!(may_fail || may_be_open) || !is_listed(row->name))
		return NULL;
	if (follow_up_read(row->id, GetActiveSnapshot()) == NULL)
		return may_be_open ? &troubled->open : NULL;
	barrier = may_fail ? barrier_describe(row->name) : NULL;
	return barrier != NULL && barrier->last_error != NULL && barrier->counts.pending == 0
			   ? &troubled->failing
			   : NULL;
}

static void
note_if_troubled(void *argument, const Barrier *barrier)
{
	Troubled *troubled = argument;
	MemoryContext caller = MemoryContextSwitchTo(troubled->scratch);
	List **names = find_list(troubled, barrier);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(troubled->scratch);
	if (names != NULL)
		*names = list_append_unique(*names, makeString(pstrdup(barrier->name)));
}

List *
barrier_list_troubled(TimestampTz before)
{
	Troubled troubled = {
		before, lock_is_restoring(),
		AllocSetContextCreate(CurrentMemoryContext, "jmsq barrier", ALLOCSET_DEFAULT_SIZES)};

	barrier_visit_unfinished(GetActiveSnapshot(), note_if_troubled, &troubled);
	MemoryContextDelete(troubled.scratch);
	return list_concat(troubled.failing, troubled.open);
}
