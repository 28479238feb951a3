/*
 * group.c
 *	  Message groups: one holder at a time, and in id order.
 *
 * A group's front is its first committed message that waits to go out.  Only the front can be
 * received, and only while no message of the group is in flight to another holder; after a late
 * commit, that can be one with a higher id.  The group's lock joins the check to the take.
 *
 * Hints forget the messages behind a front, so a blocked group costs other receives nothing.  In
 * return, whoever takes or removes a message reopens the new front.  A front can also lapse with
 * nobody's help, by expiring, and for that moment a rescan is booked.
 *
 * Three ways to a second holder, and what stops each:
 *
 * - Message 2 is out, and the sender of message 1 commits late.  The check reads on past the front,
 *	 up to the last message that has ever been taken.
 * - A sender receives its own message before it commits.  Others cannot see that row, but they can
 *	 see that it is locked and has been delivered, and count it as in flight.
 * - The lease on 2 lapses, 1 goes out, and 2 is extended.  The extender locks its row and then
 *	 makes the same check.  Whichever check comes second sees the other's lock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/hash.h"
#include "lock/locks.h"
#include "queue/group.h"
#include "queue/scan.h"
#include "session/pending.h"
#include "session/transaction.h"
#include "shmem/hint.h"

/* A group that takes more reading than this gets a hint. */
#define SMALL_GROUP_ROWS 8

typedef struct Front
{
	int64 group;
	bool exists;
	bool unlogged;
	Position position;
	TenantKey tenant;
	TimestampTz ready_at;
	TimestampTz expires_at;
	TransactionId inserter; /* this transaction, if the message is its own and uncommitted */
} Front;

typedef struct Survey
{
	const GroupGate *gate;
	Snapshot snapshot;
	Front front;
	const MessageRow *except; /* does not count as in flight; can be NULL */
	int64 blocker_id;		  /* of a message that another holder has, or 0 */
	Blocker blocker;
} Survey;

typedef enum Standing
{
	STANDING_OUT,	  /* it is not committed, or it will never go out */
	STANDING_WAITING, /* it is in line */
	STANDING_TAKEN,	  /* this transaction has deleted it */
	STANDING_HELD,	  /* this connection holds it */
	STANDING_FOREIGN  /* another holder has it, or may have */
} Standing;

static Standing
standing_of(const GroupGate *gate, MessageRow *message, Blocker *blocker)
{
	const Row *row = message->row;
	bool is_mine = row_is_locked_by_me(row);
	MessageState state;

	if (is_mine && row->deleting)
		return STANDING_TAKEN;
	if (message->queue != gate->queue->id.key ||
		state_is_being_cleared(message, gate->queue, gate->now))
		return STANDING_OUT;

	/* Its sender may have received it, and may have committed since the snapshot was taken. */
	if (!row->visible)
	{
		bool is_out = !row->gone &&
					  (TransactionIdIsValid(row->locker)
						   ? message->delivery.token != 0
						   : state_of(message, gate->queue, gate->now, blocker) == STATE_IN_FLIGHT);

		*blocker = BLOCKER_NONE;
		return is_out ? STANDING_FOREIGN : STANDING_OUT;
	}

	/* It went after the snapshot was taken, and may have come back as a row that is not seen. */
	*blocker = BLOCKER_NONE;
	if (row->gone)
		return STANDING_FOREIGN;

	pending_apply(message);
	state = state_of(message, gate->queue, gate->now, blocker);
	if (TransactionIdIsValid(row->locker))
	{
		/* The end of a hold matters too, since it can leave the message spent. */
		if (state != STATE_IN_FLIGHT)
			*blocker = blocker_until(TIME_NEVER);
		blocker->xid = row->locker;
		blocker->until_commit = true;
	}
	blocker->yields_to_owner = blocker->holder != 0 || TransactionIdIsValid(blocker->xid);

	if (state == STATE_IN_FLIGHT && message->delivery.hold == -liveness_my_token() &&
		(is_mine || !TransactionIdIsValid(row->locker)))
		return STANDING_HELD;
	if (state == STATE_IN_FLIGHT || TransactionIdIsValid(row->locker))
		return STANDING_FOREIGN;
	if (state == STATE_READY || (state == STATE_DELAYED && blocker->until < message->expires_at))
		return STANDING_WAITING;
	return STANDING_OUT;
}

static void
note_standing(Survey *survey, const MessageRow *message, Standing standing, Blocker blocker)
{
	Front *front = &survey->front;

	if (standing != STANDING_WAITING && survey->except != NULL &&
		message->position.id == survey->except->position.id)
		return;
	if (standing == STANDING_WAITING &&
		(!front->exists || message->position.id < front->position.id))
		*front = (Front){front->group,
						 true,
						 message_is_unlogged(message),
						 message->position,
						 message->tenant_key,
						 Max(message->position.due, message->delivery.retry_at),
						 message->expires_at,
						 message->row->inserter};
	else if (survey->blocker_id == 0 && (standing == STANDING_FOREIGN ||
										 (standing == STANDING_HELD && survey->gate->for_lease)))
	{
		survey->blocker_id = message->position.id;

		/* A hint is shared, and to others this transaction's new rows are not there. */
		survey->blocker = TransactionIdIsValid(message->row->inserter) ? BLOCKER_NONE : blocker;
	}
}

/* Reads one table up to its front and its last message in flight.  Fails past "limit" rows. */
static bool
walk(Survey *survey, bool unlogged, GroupHint *hint, int64 limit)
{
	bool skips_own = hint->own_epoch == transaction_holder_epoch() &&
					 hint->own_first_id > hint->first_id &&
					 !(hint->own_has_holds && survey->gate->for_lease);
	int64 start = skips_own ? hint->own_first_id : hint->first_id;
	GroupHint new = {skips_own ? hint->first_id : PG_INT64_MAX,
					 skips_own ? Min(hint->last_taken_id, start) : PG_INT64_MIN,
					 transaction_holder_epoch(), PG_INT64_MAX, skips_own && hint->own_has_holds};
	bool has_front = false;
	MessageCursor cursor;
	MessageRow *message;

	message_cursor_open_group(&cursor, table_pair_get(survey->gate->tables, unlogged),
							  survey->front.group, start, survey->snapshot);
	while ((message = message_cursor_next(&cursor)) != NULL && cursor.cursor.fetched <= limit)
	{
		int64 id = message->position.id;
		Blocker blocker = BLOCKER_NONE;
		Standing standing = standing_of(survey->gate, message, &blocker);

		note_standing(survey, message, standing, blocker);
		new.first_id = Min(new.first_id, id);
		if (standing != STANDING_TAKEN && standing != STANDING_HELD)
			new.own_first_id = Min(new.own_first_id, id);
		else if (id < new.own_first_id)
			new.own_has_holds |= standing == STANDING_HELD;

		/* A lease that has run out can still be extended. */
		if (standing >= STANDING_TAKEN || message->delivery.hold != HOLD_NONE)
			new.last_taken_id = id;
		has_front |= standing == STANDING_WAITING;

		/* A row that is being replaced shares its id with its successor, which can come first. */
		if (has_front && id > hint->last_taken_id)
			break;
	}
	message_cursor_close(&cursor);

	/* With no rows of its own to note, this connection leaves another's note alone. */
	if (new.own_first_id == new.first_id)
		*hint = (GroupHint){new.first_id, new.last_taken_id, hint->own_epoch, hint->own_first_id,
							hint->own_has_holds};
	else
		*hint = new;
	return cursor.cursor.fetched <= limit;
}

static void
survey_table(Survey *survey, bool unlogged)
{
	GroupPlace place = {survey->gate->queue->id, survey->front.group, unlogged};
	GroupHint hint = GROUP_HINT_UNKNOWN;
	bool found;

	if (!store_is_readable(STORE_MESSAGE, unlogged))
		return;
	if (!scan_may_use_hints() || table_pair_get(survey->gate->tables, unlogged)->is_unwatched)
	{
		walk(survey, unlogged, &hint, PG_INT64_MAX);
		return;
	}
	hint = group_hint_check_out(&place, false, &found);
	if (!found)
	{
		if (walk(survey, unlogged, &hint, SMALL_GROUP_ROWS))
			return;
		hint = group_hint_check_out(&place, true, &found);
	}
	walk(survey, unlogged, &hint, PG_INT64_MAX);
	group_hint_check_in(&place, &hint);
}

/* The caller has the group's lock. */
static Survey
survey_group(const GroupGate *gate, int64 group, const MessageRow *except)
{
	Survey survey = {.gate = gate, .front.group = group, .except = except};

	CommandCounterIncrement();
	survey.snapshot = RegisterSnapshot(GetLatestSnapshot());
	survey_table(&survey, false);
	survey_table(&survey, true);
	UnregisterSnapshot(survey.snapshot);

	if (survey.front.exists && survey.front.expires_at != TIME_NEVER)
		hint_rescan_at(gate->queue->id, survey.front.expires_at);
	return survey;
}

static bool
is_front(const Front *front, const MessageRow *message)
{
	return front->exists && front->unlogged == message_is_unlogged(message) &&
		   position_compare(&front->position, &message->position) == 0;
}

static bool
is_behind(const Front *front, const MessageRow *message, Blocker *blocker)
{
	TransactionId inserter = message->row->inserter;

	if (front == NULL || !front->exists || front->position.id > message->position.id ||
		is_front(front, message))
		return false;

	/*
	 * To be forgotten, the message must be seen by whoever ends the front's wait, and no rollback
	 * may take the front away and leave it.  So both are committed, or it is the later of two own.
	 */
	if (TransactionIdIsValid(inserter) != TransactionIdIsValid(front->inserter) ||
		TransactionIdPrecedes(inserter, front->inserter))
		*blocker = BLOCKER_NONE;
	else
		*blocker = blocker_until(TIME_NEVER);
	return true;
}

bool
group_enter(GroupGate *gate, const MessageRow *message, Blocker *blocker)
{
	Survey survey;

	if (gate->fronts != NULL &&
		is_behind(hash_search(gate->fronts, &message->group, HASH_FIND, NULL), message, blocker))
		return false;

	lock_briefly(LOCK_GROUP, message->group);
	survey = survey_group(gate, message->group, NULL);
	if (is_front(&survey.front, message) && survey.blocker_id == 0)
		return true;
	lock_release(LOCK_GROUP, message->group);

	if (gate->fronts == NULL)
		gate->fronts =
			hash_table("jmsq group fronts", sizeof(int64), sizeof(Front), CurrentMemoryContext);
	*(Front *) hash_search(gate->fronts, &message->group, HASH_ENTER, NULL) = survey.front;

	/* Nobody would reopen an uncommitted front when its group is freed. */
	if (is_front(&survey.front, message) && !TransactionIdIsValid(message->row->inserter))
		*blocker = survey.blocker;
	else if (!is_behind(&survey.front, message, blocker))
		*blocker = BLOCKER_NONE;
	return false;
}

void
group_leave(GroupGate *gate, const MessageRow *message, bool taken)
{
	GroupPlace place = {gate->queue->id, message->group, message_is_unlogged(message)};

	if (taken)
		group_hint_note_taken(&place, message->position.id);
	lock_release(LOCK_GROUP, message->group);
}

void
group_gate_reset(GroupGate *gate)
{
	hash_destroy(gate->fronts);
	gate->fronts = NULL;
}

void
group_advance(TablePair *tables, const Destination *queue, int64 group, TimestampTz now)
{
	GroupGate gate = {.tables = tables, .queue = queue, .now = now};
	Front front;

	lock_briefly(LOCK_GROUP, group);
	front = survey_group(&gate, group, NULL).front;
	lock_release(LOCK_GROUP, group);

	if (front.exists)
		hint_reopen(&(HintPlace){queue->id, front.tenant, front.unlogged, span_of(front.position)});
}

GroupWait
group_wait(TablePair *tables, const Destination *queue, const MessageRow *message, TimestampTz now)
{
	GroupGate gate = {.tables = tables, .queue = queue, .now = now, .for_lease = true};
	GroupWait wait = {.until = TIME_NEVER};
	Survey survey;

	lock_briefly(LOCK_GROUP, message->group);
	survey = survey_group(&gate, message->group, message);
	lock_release(LOCK_GROUP, message->group);

	wait.held_id = survey.blocker_id;
	if (survey.front.exists && !is_front(&survey.front, message))
		wait.front_id = survey.front.position.id;
	if (wait.held_id != 0 && !blocker_is_none(&survey.blocker))
		wait.until = survey.blocker.until;
	else if (wait.held_id == 0 && wait.front_id != 0 && survey.front.ready_at > now)
		wait.until = survey.front.ready_at;
	return wait;
}
