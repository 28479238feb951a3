/*
 * liveness.c
 *	  Which connections are alive.
 *
 * Rows name a connection by its token.  When the connection ends or the server crashes, the token
 * leaves shared memory, and everything that hung on it is free with no write.  A token's low bits
 * are its process's slot, which only that process writes, so a check is one atomic read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"
#include "storage/spin.h"

#include "base/compat.h"
#include "shmem/liveness.h"

#define SLOT_MASK INT64CONST(0x3FFFF) /* covers MAX_BACKENDS */
#define CLASSES 64

typedef struct Liveness
{
	/* Only writers take the lock.  Whoever reads an epoch can then see the ends that led to it. */
	slock_t lock;
	pg_atomic_uint64 epoch;
	pg_atomic_uint64 last_ends[CLASSES]; /* the epoch that each class's latest end began */

	/* Mixed with the database's OID, so that a copy of the database holds nothing. */
	pg_atomic_uint64 tokens[FLEXIBLE_ARRAY_MEMBER];
} Liveness;

static Liveness *liveness;
static ConnectionToken my_token = 0;

void
liveness_attach(SegmentLayout *layout)
{
	liveness =
		segment_carve(layout, offsetof(Liveness, tokens) + MaxBackends * sizeof(pg_atomic_uint64));
	if (!layout->initialize)
		return;
	SpinLockInit(&liveness->lock);
	pg_atomic_init_u64(&liveness->epoch, 1);
	for (int i = 0; i < CLASSES; i++)
		pg_atomic_init_u64(&liveness->last_ends[i], 0);
	for (int i = 0; i < MaxBackends; i++)
		pg_atomic_init_u64(&liveness->tokens[i], 0);
}

void
liveness_begin(int64 random)
{
	my_token = ((random | INT64CONST(1) << 62) & ~SLOT_MASK) | MyProcNumber;
	pg_atomic_exchange_u64(&liveness->tokens[MyProcNumber], my_token ^ MyDatabaseId);
}

void
liveness_end(void)
{
	my_token = 0;
	pg_atomic_exchange_u64(&liveness->tokens[MyProcNumber], 0);
	SpinLockAcquire(&liveness->lock);
	pg_atomic_write_u64(&liveness->last_ends[MyProcNumber % CLASSES], liveness_epoch() + 1);
	pg_atomic_fetch_add_u64(&liveness->epoch, 1);
	SpinLockRelease(&liveness->lock);
}

ConnectionToken
liveness_my_token(void)
{
	return my_token;
}

bool
liveness_is_alive(ConnectionToken token)
{
	int64 slot = token & SLOT_MASK;

	return slot < MaxBackends &&
		   pg_atomic_read_u64(&liveness->tokens[slot]) == (uint64) (token ^ MyDatabaseId);
}

int64
liveness_epoch(void)
{
	int64 epoch = (int64) pg_atomic_read_u64(&liveness->epoch);

	/* A token that is found alive after this ends in a later epoch. */
	pg_read_barrier();
	return epoch;
}

uint64
liveness_class(ConnectionToken token)
{
	return UINT64CONST(1) << (token % CLASSES);
}

bool
liveness_has_ended_since(uint64 classes, int64 epoch)
{
	for (; classes != 0; classes &= classes - 1)
		if ((int64) pg_atomic_read_u64(&liveness->last_ends[pg_rightmost_one_pos64(classes)]) >
			epoch)
			return true;
	return false;
}
