/*
 * turn.c
 *	  Whose turn it was last: among the tenants of a queue, and among the queues of a wait.
 *
 * This is shared so that turns hold across connections.  If it is lost, the round starts again.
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

TenantKey
turn_last_tenant(QueueId id, int rank)
{
	Pool *pool;
	TenantKey tenant = lock_extra(id, &pool)->turns[rank];

	pool_unlock(pool);
	return tenant;
}

void
turn_note_tenant(QueueId id, int rank, TenantKey tenant)
{
	Pool *pool;

	lock_extra(id, &pool)->turns[rank] = tenant;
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
