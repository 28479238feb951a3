/*
 * blocker.c
 *	  Why some messages cannot be delivered, put as the events after which they might be.
 *
 * Whoever meets a blocker checks it, so no event has to be announced.  That is why hints stay
 * right through COMMIT PREPARED, which runs no callback, and through a killed connection.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"

#include "base/xid.h"
#include "shmem/blocker.h"

static bool
holder_stands(Blocker *blocker, int64 epoch)
{
	if (blocker->holder >= 0)
		return blocker->holder == 0 || liveness_is_alive(blocker->holder);
	if (-blocker->holder != epoch && liveness_has_ended_since(blocker->classes, -blocker->holder))
		return false;
	blocker->holder = -epoch;
	return true;
}

static bool
transaction_stands(Blocker *blocker)
{
	if (!TransactionIdIsValid(blocker->xid) || TransactionIdIsCurrentTransactionId(blocker->xid))
		return true;
	if (TransactionIdIsInProgress(blocker->xid))
		return true;
	if (blocker->until_commit || xid_fate(blocker->xid) != XID_COMMITTED)
		return false;
	blocker->xid = InvalidTransactionId;
	return true;
}

void
blocker_refresh(Blocker *blocker, TimestampTz now, int64 epoch)
{
	if (blocker->until <= now || !holder_stands(blocker, epoch) || !transaction_stands(blocker))
		*blocker = BLOCKER_NONE;
}

bool
blocker_lets_me_pass(const Blocker *blocker)
{
	ConnectionToken me = liveness_my_token();

	if (!blocker->yields_to_owner)
		return blocker_is_none(blocker);
	return (me != 0 && (blocker->holder < 0 ? (blocker->classes & liveness_class(me)) != 0
											: blocker->holder == me)) ||
		   (TransactionIdIsValid(blocker->xid) &&
			TransactionIdIsCurrentTransactionId(blocker->xid));
}

bool
blocker_is_similar(const Blocker *a, const Blocker *b, TimestampTz now)
{
	TimestampTz sooner = Min(a->until, b->until);
	TimestampTz later = Max(a->until, b->until);

	if (a->xid != b->xid || a->until_commit != b->until_commit ||
		a->yields_to_owner != b->yields_to_owner)
		return false;
	if (a->holder != b->holder &&
		!(a->holder < 0 && b->holder != 0 && (b->classes & ~a->classes) == 0))
		return false;
	return sooner == later || (sooner > now && later - sooner <= (sooner - now) / 4);
}

Blocker
blocker_merge(const Blocker *a, const Blocker *b, int64 epoch)
{
	Blocker merged = *a;

	merged.until = Min(a->until, b->until);
	merged.classes |= b->classes;
	merged.until_commit |= b->until_commit;
	merged.yields_to_owner |= b->yields_to_owner;

	if (a->holder == 0)
		merged.holder = b->holder;
	else if (b->holder != 0 && b->holder != a->holder)
		merged.holder = -epoch;

	if (!TransactionIdIsValid(a->xid))
		merged.xid = b->xid;
	else if (TransactionIdIsValid(b->xid) && b->xid != a->xid)
	{
		/* Within one transaction, no subtransaction aborts without the newest. */
		if (!TransactionIdIsCurrentTransactionId(a->xid) ||
			!TransactionIdIsCurrentTransactionId(b->xid))
			return BLOCKER_NONE;
		if (TransactionIdFollows(b->xid, a->xid))
			merged.xid = b->xid;
	}
	return blocker_is_none(&merged) ? BLOCKER_NONE : merged;
}
