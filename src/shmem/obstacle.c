/*
 * obstacle.c
 *	  Why some messages cannot be delivered, put as the events after which they might be.
 *
 * Whoever meets an obstacle checks it, so no event has to be announced.  That is why hints stay
 * right through COMMIT PREPARED, which runs no callback, and through a killed connection.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/procarray.h"

#include "base/xid.h"
#include "shmem/obstacle.h"

static bool
holder_stands(const Obstacle *obstacle, int64 epoch)
{
	if (obstacle->holder < 0)
		return -obstacle->holder == epoch;
	return obstacle->holder == 0 || liveness_is_alive(obstacle->holder);
}

static bool
transaction_stands(Obstacle *obstacle)
{
	if (!TransactionIdIsValid(obstacle->xid) || TransactionIdIsCurrentTransactionId(obstacle->xid))
		return true;
	if (TransactionIdIsInProgress(obstacle->xid))
		return true;
	if (obstacle->until_commit || xid_fate(obstacle->xid) != XID_COMMITTED)
		return false;
	obstacle->xid = InvalidTransactionId;
	return true;
}

void
obstacle_refresh(Obstacle *obstacle, TimestampTz now, int64 epoch)
{
	if (obstacle->until <= now || !holder_stands(obstacle, epoch) || !transaction_stands(obstacle))
		*obstacle = OBSTACLE_NONE;
}

bool
obstacle_lets_me_pass(const Obstacle *obstacle)
{
	ConnectionToken me = liveness_my_token();

	if (!obstacle->yields_to_owner)
		return obstacle_is_none(obstacle);
	return (me != 0 && (obstacle->holder < 0 || obstacle->holder == me)) ||
		   (TransactionIdIsValid(obstacle->xid) &&
			TransactionIdIsCurrentTransactionId(obstacle->xid));
}

bool
obstacle_is_similar(const Obstacle *a, const Obstacle *b, TimestampTz now)
{
	TimestampTz sooner = Min(a->until, b->until);
	TimestampTz later = Max(a->until, b->until);

	if (a->xid != b->xid || a->until_commit != b->until_commit ||
		a->yields_to_owner != b->yields_to_owner)
		return false;
	if (a->holder != b->holder && !(a->holder < 0 && b->holder != 0))
		return false;
	return sooner == later || (sooner > now && later - sooner <= (sooner - now) / 4);
}

Obstacle
obstacle_merge(const Obstacle *a, const Obstacle *b, int64 epoch)
{
	Obstacle merged = *a;

	merged.until = Min(a->until, b->until);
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
			return OBSTACLE_NONE;
		if (TransactionIdFollows(b->xid, a->xid))
			merged.xid = b->xid;
	}
	return obstacle_is_none(&merged) ? OBSTACLE_NONE : merged;
}
