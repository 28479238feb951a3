/*
 * join.c
 *	  Makes messages members of a barrier, and the barrier if it is new.
 *
 * A barrier has no counter that its members share.  Each call that adds or settles members inserts
 * a tally, a row with what it has changed, and the counts are the sum of the tallies.  A tally
 * commits, rolls back, replicates and is dumped with the messages that it counts.
 *
 * The one race is between a join and the finish.  LOCK_BARRIER is held briefly by both:
 *
 * - A joiner shares it while it checks that the barrier has not finished and inserts its tally.
 * - A finisher has it alone while it sums the tallies, uncommitted ones too, and replaces the
 *	 barrier's row.
 *
 * So if the join came first, the finisher sees its tally, and gives up until that has committed or
 * aborted.  If the finish came first, the joiner sees it, waits for its outcome and looks again.
 * The tally stands in for the lock from then on, so a transaction can join any number of barriers,
 * and can be prepared.  Settling takes no lock: until it commits, its member is simply pending.
 *
 * Two transactions that join a new barrier do not wait for each other either.  Each adds a row, and
 * the second copies the id from the first, so it is one barrier whichever of them commits.
 */
#include "postgres.h"

#include "access/transam.h"

#include "base/errors.h"
#include "base/name.h"
#include "base/random.h"
#include "engine/join.h"
#include "lock/locks.h"
#include "message/properties.h"
#include "session/rights.h"
#include "shmem/segment.h"

static bool
is_known(const char *name)
{
	return barrier_read(name, NULL) != NULL;
}

void
join_check_name(const char *name)
{
	name_check(name, "barrier name", is_known);
	name_check_visible(name);
	if (name_is_generated(name))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("barrier name \"%s\" is reserved", name),
				errhint("Use a name that does not start with \"jmsq.\"."));
	rights_require(name, RIGHT_SEND);
}

char *
join_take_request(Message *message)
{
	SelectorValue value = properties_get_stored(message->properties, PROPERTY_JOIN);
	char *name;

	if (value.type == SELECTOR_NULL)
		return NULL;
	if (value.type != SELECTOR_STRING && value.type != SELECTOR_INTEGER)
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("property \"%s\" is not a name", PROPERTY_JOIN),
				errhint("Give the barrier's name as a string."));
	name = value.type == SELECTOR_STRING ? pnstrdup(value.string.data, value.string.length)
										 : psprintf("%lld", (long long) value.integer);
	join_check_name(name);
	if (!message->persistent)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a member of barrier \"%s\" must be persistent", name),
				errhint("Send it with persistent => true."));
	message->properties = properties_of_member(message->properties, name);
	return name;
}

Barrier *
join_lock_barrier(const char *name)
{
	QueueKey key = name_key(name);

	for (;;)
	{
		Barrier *barrier;

		lock_briefly(LOCK_BARRIER, key);
		barrier = barrier_read(name, NULL);
		if (barrier != NULL && TransactionIdIsValid(barrier->ender))
		{
			lock_release(LOCK_BARRIER, key);
			lock_wait_for_transaction(barrier->ender);
			continue;
		}
		if (barrier == NULL)
		{
			barrier = palloc(sizeof(Barrier));
			*barrier = (Barrier){.id = random_token(),
								 .name = pstrdup(name),
								 .created_at = segment_clock(),
								 .finished_at = TIME_NEVER};
		}
		if (barrier->tids == NIL)
			barrier_insert(barrier);
		return barrier;
	}
}

static void
add_pending(const Barrier *barrier, int count)
{
	if (barrier_is_finished(barrier))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("barrier \"%s\" has finished", barrier->name),
				errhint("Add members before the last one is acknowledged, or use another name. "
						"jmsq.drop_barrier frees this one."));
	tally_add(barrier->id, false, (MemberCounts){.pending = count});
}

BarrierId
join_reserve(const char *name, int count)
{
	QueueKey key = name_key(name);
	Barrier *barrier;
	bool is_there;

	lock_briefly_shared(LOCK_BARRIER, key);
	barrier = barrier_read(name, NULL);
	is_there = barrier != NULL && barrier->tids != NIL && !TransactionIdIsValid(barrier->ender);
	if (is_there)
		add_pending(barrier, count);
	lock_release_shared(LOCK_BARRIER, key);

	if (!is_there)
	{
		barrier = join_lock_barrier(name);
		add_pending(barrier, count);
		lock_release(LOCK_BARRIER, key);
	}
	return barrier->id;
}

/* Each row counts itself, and mostly there is one for each message.  Then one tally is enough. */
void
join_if_asked(Members *members, Message *messages, int count)
{
	const char *name = messages->properties == NULL ? NULL : join_take_request(messages);
	BarrierId barrier;

	if (name == NULL)
		return;
	barrier = join_reserve(name, count);
	members_count(members, barrier, (MemberCounts){.pending = -count});
	for (int i = 0; i < count; i++)
	{
		messages[i].barrier = barrier;
		messages[i].properties = messages->properties;
	}
}
