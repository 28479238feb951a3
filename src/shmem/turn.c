/*
 * turn.c
 *	  Whose turn it was last: among the tenants of a queue, and among the queues of a wait.
 *
 * This is shared so that turns hold across connections.  If it is lost, the round starts again.
 *
 * Each selector has a round of its own.  Otherwise a consumer of one tenant would keep setting the
 * round back, and the other consumers would serve only the tenant that follows it.
 */
#include "postgres.h"

#include "base/clock.h"
#include "shmem/pool.h"
#include "shmem/turn.h"

static QueueExtra *
lock_extra(QueueId id, Pool **pool)
{
	*pool = pool_lock(id);
	return pool_extra(*pool, pool_enter_queue(*pool, id));
}

/* Gives the key's round, or else the one that has been idle longest. */
static Round *
find_round(QueueExtra *extra, int64 key)
{
	Round *round = extra->rounds;

	while (round->key != key && round < extra->rounds + ROUNDS_PER_QUEUE - 1)
		round++;
	return round;
}

TenantKey
turn_last_tenant(QueueId id, int64 tag, int rank)
{
	Pool *pool;
	QueueExtra *extra = lock_extra(id, &pool);
	const Round *round = find_round(extra, tag ^ rank);

	/* If new rounds began at the first tenant, selectors that never repeat would serve no other. */
	TenantKey tenant = (round->key == (tag ^ rank) ? round : extra->rounds)->last_served;

	pool_unlock(pool);
	return tenant;
}

void
turn_note_tenant(QueueId id, int64 tag, int rank, TenantKey tenant)
{
	Pool *pool;
	QueueExtra *extra = lock_extra(id, &pool);
	const Round *round = find_round(extra, tag ^ rank);

	memmove(extra->rounds + 1, extra->rounds, (round - extra->rounds) * sizeof(Round));
	extra->rounds[0] = (Round){tag ^ rank, tenant};
	pool_unlock(pool);
}

int64
turn_last_named(QueueId id)
{
	Pool *pool;
	int64 named_at = lock_extra(id, &pool)->named_at;

	pool_unlock(pool);
	return named_at;
}

void
turn_note_named(QueueId id)
{
	int64 now = clock_monotonic();
	Pool *pool;

	lock_extra(id, &pool)->named_at = now;
	pool_unlock(pool);
}
