/*
 * segment.c
 *	  jmsq's shared memory: one segment for the cluster, made on first use.
 *
 * Without preloading, an extension cannot ask for room in the main segment, but a few bytes fit in
 * the slack that the server leaves.  They hold the handle of a dynamic segment.  That segment never
 * grows, so commit and abort callbacks can use it with no allocation or mapping that could fail.
 *
 * The segment is named for the version, so any release may change any struct in it.  While the
 * databases of a server are updated one by one, each release's processes have their own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/dsm.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "base/clock.h"
#include "base/settings.h"
#include "base/version.h"
#include "shmem/group_hint.h"
#include "shmem/liveness.h"
#include "shmem/orphans.h"
#include "shmem/pool.h"
#include "shmem/prepared.h"
#include "shmem/runner_slot.h"
#include "shmem/segment.h"
#include "shmem/turn.h"
#include "shmem/waiter.h"
#include "shmem/write_failure.h"
#include "shmem/worker_state.h"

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
	int64 monotonic_at_creation;
	pg_atomic_uint64 last_stamp;
} SegmentHeader;

static SegmentHeader *header = NULL;
static int tranche;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

void *
segment_carve(SegmentLayout *layout, Size size)
{
	void *part = layout->start == NULL ? NULL : layout->start + layout->size;

	layout->size += CACHELINEALIGN(size);
	return part;
}

/* Gives the segment's size. */
static Size
lay_out(void *start, int tracked_queues, bool initialize)
{
	SegmentLayout layout = {start, tracked_queues, initialize};

	segment_carve(&layout, sizeof(SegmentHeader));
	liveness_attach(&layout);
	worker_directory_attach(&layout);
	waiter_attach(&layout);
	pool_attach(&layout);
	group_hint_attach(&layout);
	turn_attach(&layout);
	prepared_attach(&layout);
	orphans_attach(&layout);
	runner_slot_attach(&layout);
	write_failure_attach(&layout);
	return layout.size;
}

static dsm_segment *
create_segment(int tracked_queues)
{
	Size size = lay_out(NULL, tracked_queues, false);
	dsm_segment *mapping = dsm_create(size, 0);
	SegmentHeader *start = dsm_segment_address(mapping);

	memset(start, 0, size);
	start->tracked_queues = tracked_queues;
	start->created_at = GetCurrentTimestamp();
	start->monotonic_at_creation = clock_monotonic();
	pg_atomic_init_u64(&start->last_stamp, start->created_at);
	lay_out(start, tracked_queues, true);
	dsm_pin_segment(mapping);
	return mapping;
}

/* The lock table takes the slack when it overflows, and never gives it back. */
static void
explain_lack_of_slack(void *argument)
{
	errhint("Restart the server. To reserve the few bytes that jmsq needs, add it to "
			"shared_preload_libraries.");
}

/* The caller has AddinShmemInitLock. */
static Anchor *
find_anchor(void)
{
	ErrorContextCallback context = {error_context_stack, explain_lack_of_slack, NULL};
	Anchor *anchor;
	bool found;

	error_context_stack = &context;
	anchor = ShmemInitStruct("jmsq " JMSQ_VERSION, sizeof(Anchor), &found);
	error_context_stack = context.previous;
	if (!found)
		*anchor = (Anchor){DSM_HANDLE_INVALID, LWLockNewTrancheId()};
	return anchor;
}

void
segment_attach(void)
{
	Anchor *anchor;
	dsm_segment *mapping;

	if (header != NULL)
		return;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	anchor = find_anchor();
	tranche = anchor->tranche;
	LWLockRegisterTranche(tranche, "jmsq");

	mapping = anchor->handle == DSM_HANDLE_INVALID ? create_segment(settings.max_tracked_queues)
												   : dsm_attach(anchor->handle);
	if (mapping == NULL)
		elog(ERROR, "could not attach to the shared memory of jmsq");
	anchor->handle = dsm_segment_handle(mapping);
	dsm_pin_mapping(mapping);
	LWLockRelease(AddinShmemInitLock);

	header = dsm_segment_address(mapping);
	lay_out(header, header->tracked_queues, false);
}

static void
request_anchor(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(CACHELINEALIGN(sizeof(Anchor)));
}

static void
place_anchor(void)
{
	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	find_anchor();
	LWLockRelease(AddinShmemInitLock);
}

void
segment_initialize(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_anchor;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = place_anchor;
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
segment_steady_clock(void)
{
	return header->created_at + (clock_monotonic() - header->monotonic_at_creation);
}

int64
segment_clock_lead(void)
{
	TimestampTz last = (TimestampTz) pg_atomic_read_u64(&header->last_stamp);
	TimestampTz now = GetCurrentTimestamp();

	return Max(last - now, 0);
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
