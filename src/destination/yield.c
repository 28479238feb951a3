/*
 * yield.c
 *	  Lets two transactions that have each published replace a subscription.
 *
 * A replacement waits for the uncommitted copies of the old subscription, so each would wait for
 * the other.  Instead, one that has to wait first yields: it notes the subscriptions that it has
 * copies in, shows that it is yielding, and lets its rows stand in for its locks.  Of two that do
 * so, the later sees the earlier, and overtakes it: it goes on as if those copies were not there.
 *
 * Only one transaction at a time has the turn to overtake, and if it does, it keeps the turn until
 * it ends.  One that has yielded takes the turn before it goes on, so it knows how that came out.
 * It then deletes its copies from each subscription that has been replaced.  They therefore never
 * commit, and neither a crash nor a prepared transaction can leave any behind.
 *
 * A rollback to a savepoint can cut that short or undo it.  Then it is done again before the next
 * call that could receive or rewrite such a copy, or else before the commit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "destination/removal.h"
#include "destination/yield.h"
#include "lock/locks.h"
#include "session/connection.h"
#include "session/effects.h"

/* This transaction's rows in one subscription, when it yielded. */
typedef struct Copies
{
	QueueKey subscription;
	int64 generation;
	CommandId before;
	TransactionId checked_by; /* the subtransaction, if any has */
} Copies;

/* In TopTransactionContext. */
static List *noted = NIL;

static void
take_back_if_replaced(Copies *copies)
{
	const Destination *current;

	lock_turn(true);
	PushActiveSnapshot(GetTransactionSnapshot());
	current = destination_read(copies->subscription);
	if (current != NULL && current->revision / REVISIONS_A_GENERATION != copies->generation)
		removal_take_back(current, copies->before);
	copies->checked_by = GetCurrentTransactionId();
	PopActiveSnapshot();
	lock_release_turn();
}

static void
check_noted(void)
{
	foreach_ptr (Copies, copies, noted)
		if (!TransactionIdIsCurrentTransactionId(copies->checked_by))
			take_back_if_replaced(copies);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		check_noted();
	noted = NIL;
}

static void
note_copies(const Destination *subscription)
{
	Copies copies = {subscription->id.key, subscription->revision / REVISIONS_A_GENERATION,
					 GetCurrentCommandId(false)};
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	/* Callbacks run newest first, so this one's deletes are seen by session/transaction.c's. */
	if (connection_write_hook == NULL)
		RegisterXactCallback(on_transaction_event, NULL);
	connection_write_hook = check_noted;
	noted = lappend(noted, memcpy(palloc(sizeof(Copies)), &copies, sizeof(Copies)));
	MemoryContextSwitchTo(caller);
}

void
yield_begin(Yield *yield)
{
	if (yield->has_begun)
		return;
	CommandCounterIncrement();
	foreach_ptr (const QueueId, id, effects_list_added_to())
	{
		const Destination *queue = destination_read(id->key);

		if (queue == NULL || queue->kind != KIND_SUBSCRIPTION)
			continue;
		yield->has_copies = true;

		/* Nobody else can replace one that this transaction has changed, but a rollback can. */
		if (!TransactionIdIsValid(queue->inserter))
			note_copies(queue);
	}
	if (yield->has_copies)
		lock_begin_yielding();
	lock_release_destination_uses();
	yield->has_begun = true;
}

void
yield_end(Yield *yield)
{
	if (!yield->has_copies)
		return;
	if (!yield->has_turn)
		lock_turn(true);
	check_noted();
	lock_end_yielding();
	if (!yield->has_overtaken)
		lock_release_turn();
}

/* An abort frees locks only after it has undone changes, which leaves time to be overtaken. */
void
yield_fail(const Yield *yield)
{
	if (yield->has_begun && yield->has_copies)
		lock_end_yielding();
}

bool
yield_try_turn(Yield *yield)
{
	if (yield->has_copies && !yield->has_turn)
		yield->has_turn = lock_turn(false);
	return yield->has_turn || !yield->has_copies;
}

void
yield_give_up_turn(Yield *yield)
{
	if (yield->has_turn)
		lock_release_turn();
	yield->has_turn = yield->has_overtaken = false;
}

bool
yield_overtake(Yield *yield, TransactionId xid)
{
	if (!yield->has_turn || !lock_is_yielding(xid))
		return false;
	yield->has_overtaken = true;
	return true;
}
