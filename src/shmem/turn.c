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

static QueueEntry *
lock_queue(QueueId id, Pool **pool)
{
	*pool = pool_lock(id);
	return pool_enter_queue(*pool, id);
}

/* Gives the key's round, or else the one that has been idle longest. */
static Round *
find_round(QueueEntry *queue, int64 key)
{
	Round *round = queue->rounds;

	while (round->key != key && round < queue->rounds + ROUNDS_PER_QUEUE - 1)
		round++;
	return round;
}

TenantKey
turn_last_tenant(QueueId id, int64 tag, int rank)
{
	Pool *pool;
	QueueEntry *queue = lock_queue(id, &pool);
	const Round *round = find_round(queue, tag ^ rank);

	/* If new rounds began at the first tenant, selectors that never repeat would serve no other. */
	TenantKey tenant = (round->key == (tag ^ rank) ? round : queue->rounds)->last_served;

	pool_unlock(pool);
	return tenant;
}

void
turn_note_tenant(QueueId id, int64 tag, int rank, TenantKey tenant)
{
	Pool *pool;
	QueueEntry *queue = lock_queue(id, &pool);
	const Round *round = find_round(queue, tag ^ rank);

	memmove(queue->rounds + 1, queue->rounds, (round - queue->rounds) * sizeof(Round));
	queue->rounds[0] = (Round){tag ^ rank, tenant};
	pool_unlock(pool);
}

int64
turn_last_named(QueueId id)
{
	Pool *pool;
	int64 named_at = lock_queue(id, &pool)->named_at;

	pool_unlock(pool);
	return named_at;
}

void
turn_note_named(QueueId id)
{
	int64 now = clock_monotonic();
	Pool *pool;

	lock_queue(id, &pool)->named_at = now;
	pool_unlock(pool);
}
