/*
 * prepared.c
 *	  What prepared transactions will add to the queues' totals if they commit.
 *
 * No callback follows COMMIT PREPARED or ROLLBACK PREPARED, so whoever reads the totals first asks
 * how they have ended.  The worker does so too, since it watches each until it ends.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/procarray.h"

#include "base/duration.h"
#include "base/xid.h"
#include "shmem/prepared.h"
#include "shmem/waiter.h"

#define QUEUES_PER_TRANSACTION 16
#define SPARE_ENTRIES 1024

typedef struct Deferred
{
	Oid database;
	TransactionId xid;
	QueueId queue;
	QueueChange change;
} Deferred;

/* The lock guards everything, but "count" may be read without it.  It is taken before any other. */
typedef struct DeferredList
{
	LWLock lock;
	int count;
	Deferred entries[FLEXIBLE_ARRAY_MEMBER];
} DeferredList;

static DeferredList *list;

static int
capacity(void)
{
	return max_prepared_xacts == 0 ? 0
								   : max_prepared_xacts * QUEUES_PER_TRANSACTION + SPARE_ENTRIES;
}

void
prepared_attach(SegmentLayout *layout)
{
	list = segment_carve(layout, offsetof(DeferredList, entries) + capacity() * sizeof(Deferred));
	if (layout->initialize)
		segment_initialize_lock(&list->lock);
}

/* With no room, the totals assume a commit, and the length is counted again. */
void
prepared_defer(QueueId id, const QueueChange *change)
{
	TransactionId xid = GetTopTransactionIdIfAny();
	bool has_room;

	LWLockAcquire(&list->lock, LW_EXCLUSIVE);
	has_room = list->count < capacity();
	if (has_room)
		list->entries[list->count++] = (Deferred){MyDatabaseId, xid, id, *change};
	LWLockRelease(&list->lock);
	if (!has_room)
	{
		stats_apply(id, change);
		stats_doubt_length(id);
	}
}

void
prepared_settle(void)
{
	if (((volatile DeferredList *) list)->count == 0)
		return;
	LWLockAcquire(&list->lock, LW_EXCLUSIVE);
	for (int i = list->count - 1; i >= 0; i--)
	{
		Deferred *entry = &list->entries[i];

		if (entry->database != MyDatabaseId)
			continue;
		if (TransactionIdIsInProgress(entry->xid))
		{
			/* Maintenance reads no delayed row, so it may not know that it has to come back. */
			if (entry->change.notify)
				stats_plan_maintenance(entry->queue,
									   duration_add(segment_clock(), TRANSACTION_POLL_MS));
			continue;
		}
		if (xid_fate(entry->xid) != XID_COMMITTED)
			entry->change =
				(QueueChange){.booked = entry->change.booked, .maintain_at = TIME_NEVER};
		stats_apply(entry->queue, &entry->change);
		if (entry->change.notify)
			waiter_wake(entry->queue, PG_INT32_MAX);
		*entry = list->entries[--list->count];
	}
	LWLockRelease(&list->lock);
}
