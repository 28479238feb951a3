/*
 * runner_slot.c
 *	  What the worker and each process that runs a handler know of each other.
 *
 * The worker claims a slot before it starts a runner, and frees it once the process has gone, so it
 * can read how the runner ended.  A worker that is leaving may give up on a runner that is stuck,
 * and the slot may then serve another.  The stuck one's ticket is out of date by then, so all that
 * it can learn is that it should leave.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/spin.h"

#include "base/clock.h"
#include "base/compat.h"
#include "shmem/runner_slot.h"

/* The mutex guards all, and no other lock is taken under it. */
typedef struct RunnerSlot
{
	slock_t mutex;
	uint32 use;	  /* rises when the slot is freed */
	Oid database; /* InvalidOid while it is free */
	QueueKey queue;
	int worker; /* process numbers; the runner's is known from its first report */
	int runner;
	bool should_leave;
	RunnerReport report;
} RunnerSlot;

/* One database at a time can ask the others to make room.  It has to keep asking. */
typedef struct RunnerTable
{
	slock_t mutex;
	Oid asker;
	int64 asks_until; /* on the monotonic clock */
	RunnerSlot slots[FLEXIBLE_ARRAY_MEMBER];
} RunnerTable;

static RunnerTable *table;

void
runner_slot_attach(SegmentLayout *layout)
{
	table = segment_carve(layout,
						  offsetof(RunnerTable, slots) + max_worker_processes * sizeof(RunnerSlot));
	if (!layout->initialize)
		return;
	SpinLockInit(&table->mutex);
	for (int i = 0; i < max_worker_processes; i++)
		SpinLockInit(&table->slots[i].mutex);
}

static RunnerSlot *
lock_slot(int number)
{
	SpinLockAcquire(&table->slots[number].mutex);
	return &table->slots[number];
}

bool
runner_slot_claim(QueueKey queue, RunnerTicket *ticket)
{
	bool found = false;

	for (int i = 0; !found && i < max_worker_processes; i++)
	{
		RunnerSlot *slot = lock_slot(i);

		found = !OidIsValid(slot->database);
		if (found)
		{
			slot->database = MyDatabaseId;
			slot->queue = queue;
			slot->worker = MyProcNumber;
			slot->should_leave = false;
			slot->report = (RunnerReport){RUNNER_STARTING, NO_DEADLINE};
			*ticket = (RunnerTicket){i, slot->use};
		}
		SpinLockRelease(&slot->mutex);
	}
	return found;
}

void
runner_slot_free(RunnerTicket ticket)
{
	RunnerSlot *slot = lock_slot(ticket.slot);

	slot->database = InvalidOid;
	slot->use++;
	SpinLockRelease(&slot->mutex);
}

RunnerReport
runner_slot_read(RunnerTicket ticket)
{
	RunnerSlot *slot = lock_slot(ticket.slot);
	RunnerReport report = slot->report;

	SpinLockRelease(&slot->mutex);
	return report;
}

/* A runner reports that it is idle before it checks the flag and sleeps, so it misses no call. */
void
runner_slot_set_should_leave(RunnerTicket ticket, bool should_leave)
{
	RunnerSlot *slot = lock_slot(ticket.slot);
	bool wake = should_leave && !slot->should_leave && slot->report.state == RUNNER_IDLE;
	int runner = slot->runner;

	slot->should_leave = should_leave;
	SpinLockRelease(&slot->mutex);
	if (wake)
		SetLatch(&GetPGProcByNumber(runner)->procLatch);
}

void
runner_slot_report(RunnerTicket ticket, RunnerReport report)
{
	RunnerSlot *slot = lock_slot(ticket.slot);
	bool wake = slot->use == ticket.use && slot->report.state != report.state;
	int worker = slot->worker;

	if (slot->use == ticket.use)
	{
		slot->runner = MyProcNumber;
		slot->report = report;
	}
	SpinLockRelease(&slot->mutex);
	if (wake)
		SetLatch(&GetPGProcByNumber(worker)->procLatch);
}

bool
runner_slot_should_leave(RunnerTicket ticket)
{
	RunnerSlot *slot = lock_slot(ticket.slot);
	bool should_leave = slot->use != ticket.use || slot->should_leave;

	SpinLockRelease(&slot->mutex);
	return should_leave;
}

void
runner_slot_ask_for_room(int64 until)
{
	int64 now = clock_monotonic();

	SpinLockAcquire(&table->mutex);
	if (table->asker == MyDatabaseId || table->asks_until <= now)
	{
		table->asker = MyDatabaseId;
		table->asks_until = until;
	}
	SpinLockRelease(&table->mutex);
}

bool
runner_slot_is_wanted_elsewhere(void)
{
	int64 now = clock_monotonic();
	bool is_wanted;

	SpinLockAcquire(&table->mutex);
	is_wanted = table->asker != MyDatabaseId && table->asks_until > now;
	SpinLockRelease(&table->mutex);
	return is_wanted;
}

int
runner_slot_count(QueueKey queue)
{
	int count = 0;

	for (int i = 0; i < max_worker_processes; i++)
	{
		RunnerSlot *slot = lock_slot(i);

		count += slot->database == MyDatabaseId && slot->queue == queue &&
				 (slot->report.state == RUNNER_IDLE || slot->report.state == RUNNER_BUSY);
		SpinLockRelease(&slot->mutex);
	}
	return count;
}
