/*
 * worker_state.c
 *	  When a database's worker next has something to do.
 *
 * Whoever has work for the worker first makes it findable, by flagging a queue or planning its
 * maintenance, and then plans the task.  The worker clears a task before it looks for that work.
 * So:
 *
 * - If the plan comes before the clearing, the worker's look finds the work.
 * - If it comes after, the task is due again.  Since its time has become earlier, the planner sets
 *   the worker's latch, and a worker that was about to sleep does not.
 * - If there is no worker, or it dies with a task that it has cleared, the next one starts with
 *   every task due.  Nothing planned here has to outlive the worker or the record.
 */
#include "postgres.h"

#include "storage/latch.h"

#include "base/compat.h"
#include "base/duration.h"
#include "shmem/worker_directory.h"

/* Releases the mutex, which the caller holds. */
static void
plan_and_release(WorkerState *state, Task task, TimestampTz time)
{
	bool wake = time < state->times[task] && state->status == WORKER_RUNNING;
	int worker = state->worker;

	state->times[task] = Min(state->times[task], time);
	SpinLockRelease(&state->mutex);
	if (wake)
		SetLatch(&GetPGProcByNumber(worker)->procLatch);
}

void
worker_state_plan(Task task, TimestampTz time)
{
	SpinLockAcquire(&my_worker_state->mutex);
	plan_and_release(my_worker_state, task, time);
}

void
worker_state_plan_notification(uint32 pools, bool urgent)
{
	SpinLockAcquire(&my_worker_state->mutex);
	my_worker_state->pools |= pools;
	plan_and_release(my_worker_state, TASK_NOTIFY,
					 urgent ? TIME_PAST
							: my_worker_state->notified_at + COALESCE_MS * USECS_PER_MSEC);
}

void
worker_state_plan_sweep(Oid database, TimestampTz time)
{
	WorkerState *state;

	if (time == TIME_NEVER)
		return;
	LWLockAcquire(&worker_directory->lock, LW_SHARED);
	state = worker_directory_find(database);
	if (state != NULL)
	{
		SpinLockAcquire(&state->mutex);
		plan_and_release(state, TASK_SWEEP, time);
	}
	LWLockRelease(&worker_directory->lock);
}

void
worker_state_announce_jobs(void)
{
	SpinLockAcquire(&my_worker_state->mutex);
	my_worker_state->jobs_changed = true;
	plan_and_release(my_worker_state, TASK_PERIODIC, TIME_PAST);
}

bool
worker_state_take_jobs_change(void)
{
	bool changed;

	SpinLockAcquire(&my_worker_state->mutex);
	changed = my_worker_state->jobs_changed;
	my_worker_state->jobs_changed = false;
	SpinLockRelease(&my_worker_state->mutex);
	return changed;
}

WorkerStatus
worker_state_status(void)
{
	return ((volatile WorkerState *) my_worker_state)->status;
}

JobsStatus
worker_state_jobs_status(void)
{
	return ((volatile WorkerState *) my_worker_state)->jobs;
}

void
worker_state_set_jobs_status(JobsStatus status)
{
	SpinLockAcquire(&my_worker_state->mutex);
	my_worker_state->jobs = status;
	SpinLockRelease(&my_worker_state->mutex);
}

TimestampTz
worker_state_next_time(Task task)
{
	TimestampTz time;

	SpinLockAcquire(&my_worker_state->mutex);
	time = my_worker_state->times[task];
	SpinLockRelease(&my_worker_state->mutex);
	return time;
}

bool
worker_state_take(Task task, TimestampTz now)
{
	bool due;

	SpinLockAcquire(&my_worker_state->mutex);
	due = my_worker_state->times[task] <= now;
	if (due)
		my_worker_state->times[task] = TIME_NEVER;
	SpinLockRelease(&my_worker_state->mutex);
	return due;
}

/* Which pools have queues flagged for a notification? */
uint32
worker_state_take_pools(TimestampTz now)
{
	uint32 pools;

	SpinLockAcquire(&my_worker_state->mutex);
	pools = my_worker_state->pools;
	my_worker_state->pools = 0;
	my_worker_state->notified_at = now;
	SpinLockRelease(&my_worker_state->mutex);
	return pools;
}
