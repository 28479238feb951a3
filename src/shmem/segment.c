/*
 * segment.c
 *	  jmsq's shared memory: one segment for the cluster, made on first use.
 *
 * Without preloading, an extension cannot ask for room in the main segment, but a few bytes fit in
 * the slack that the server leaves.  They hold the handle of a dynamic segment.  That segment never
 * grows, so commit and abort callbacks can use it with no allocation or mapping that could fail.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "base/settings.h"
#include "shmem/agenda.h"
#include "shmem/liveness.h"
#include "shmem/pool.h"
#include "shmem/segment.h"
#include "shmem/waiter.h"

/* In the main segment, guarded by AddinShmemInitLock. */
typedef struct Anchor
{
	dsm_handle handle;
	int tranche;
} Anchor;

typedef struct SegmentHeader
{
	int tracked_queues;
	TimestampTz created_at;
	pg_atomic_uint64 last_stamp;
} SegmentHeader;

static const SegmentArea *const areas[] = {&liveness_area, &agenda_area, &waiter_area, &pool_area};

static SegmentHeader *header = NULL;
static int tranche;

static void
attach_areas(SegmentHeader *start, bool initialize)
{
	char *memory = (char *) start + CACHELINEALIGN(sizeof(SegmentHeader));

	for (size_t i = 0; i < lengthof(areas); i++)
	{
		areas[i]->attach(memory, start->tracked_queues, initialize);
		memory += CACHELINEALIGN(areas[i]->size(start->tracked_queues));
	}
}

static dsm_segment *
create_segment(void)
{
	Size size = CACHELINEALIGN(sizeof(SegmentHeader));
	dsm_segment *segment;
	SegmentHeader *start;

	for (size_t i = 0; i < lengthof(areas); i++)
		size += CACHELINEALIGN(areas[i]->size(settings.max_tracked_queues));

	segment = dsm_create(size, 0);
	start = dsm_segment_address(segment);
	memset(start, 0, size);
	start->tracked_queues = settings.max_tracked_queues;
	start->created_at = GetCurrentTimestamp();
	pg_atomic_init_u64(&start->last_stamp, start->created_at);
	attach_areas(start, true);
	dsm_pin_segment(segment);
	return segment;
}

void
segment_attach(void)
{
	Anchor *anchor;
	dsm_segment *segment;
	bool found;

	if (header != NULL)
		return;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	anchor = ShmemInitStruct("jmsq", sizeof(Anchor), &found);
	if (!found)
		*anchor = (Anchor){DSM_HANDLE_INVALID, LWLockNewTrancheId()};
	tranche = anchor->tranche;
	LWLockRegisterTranche(tranche, "jmsq");

	segment = anchor->handle == DSM_HANDLE_INVALID ? create_segment() : dsm_attach(anchor->handle);
	if (segment == NULL)
		elog(ERROR, "could not attach to the shared memory of jmsq");
	anchor->handle = dsm_segment_handle(segment);
	dsm_pin_mapping(segment);
	LWLockRelease(AddinShmemInitLock);

	header = dsm_segment_address(segment);
	attach_areas(header, false);
}

void
segment_initialize_lock(LWLock *lock)
{
	LWLockInitialize(lock, tranche);
}

TimestampTz
segment_created_at(void)
{
	return header->created_at;
}

TimestampTz
segment_clock(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz last = (TimestampTz) pg_atomic_read_u64(&header->last_stamp);

	return Max(now, last);
}

TimestampTz
segment_stamp(void)
{
	TimestampTz now = GetCurrentTimestamp();
	uint64 last = pg_atomic_read_u64(&header->last_stamp);
	TimestampTz stamp;

	do
		stamp = Max(now, (TimestampTz) last + 1);
	while (!pg_atomic_compare_exchange_u64(&header->last_stamp, &last, stamp));
	return stamp;
}
