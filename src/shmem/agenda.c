/*
 * agenda.c
 *	  When a database's worker next has something to do.
 *
 * Whoever has work for the worker first makes it findable, by flagging a queue or booking a visit,
 * and then plans the task.  The worker clears a task before it looks for that work.  So:
 *
 * - If the plan comes before the clearing, the worker's look finds the work.
 * - If it comes after, the task is due again.  Since its time has become earlier, the planner sets
 *   the worker's latch, and a worker that was about to sleep does not.
 * - If there is no worker, or it dies with a task that it has cleared, the next one starts with
 *   every task due.  Nothing planned here has to outlive the worker or the record.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"

#include "base/compat.h"
#include "base/duration.h"
#include "shmem/agenda_record.h"

/* Releases the mutex, which the caller holds. */
static void
plan_and_release(Agenda *agenda, Task task, TimestampTz time)
{
	bool wake = time < agenda->times[task] && agenda->status == WORKER_RUNNING;
	int worker = agenda->worker;

	agenda->times[task] = Min(agenda->times[task], time);
	SpinLockRelease(&agenda->mutex);
	if (wake)
		SetLatch(&GetPGProcByNumber(worker)->procLatch);
}

void
agenda_plan(Task task, TimestampTz time)
{
	SpinLockAcquire(&my_agenda->mutex);
	plan_and_release(my_agenda, task, time);
}

void
agenda_plan_notification(uint32 pools, bool urgent)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->pools |= pools;
	plan_and_release(my_agenda, TASK_NOTIFY,
					 urgent ? TIME_PAST : my_agenda->notified_at + COALESCE_MS * USECS_PER_MSEC);
}

void
agenda_plan_sweep(Oid database, TimestampTz time)
{
	Agenda *agenda;

	if (time == TIME_NEVER)
		return;
	LWLockAcquire(&agenda_directory->lock, LW_SHARED);
	agenda = agenda_find(database);
	if (agenda != NULL)
	{
		SpinLockAcquire(&agenda->mutex);
		plan_and_release(agenda, TASK_SWEEP, time);
	}
	LWLockRelease(&agenda_directory->lock);
}

void
agenda_announce_jobs(void)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->jobs_changed = true;
	plan_and_release(my_agenda, TASK_ROUTINE, TIME_PAST);
}

bool
agenda_take_jobs_change(void)
{
	bool changed;

	SpinLockAcquire(&my_agenda->mutex);
	changed = my_agenda->jobs_changed;
	my_agenda->jobs_changed = false;
	SpinLockRelease(&my_agenda->mutex);
	return changed;
}

WorkerStatus
agenda_worker_status(void)
{
	return ((volatile Agenda *) my_agenda)->status;
}

JobsStatus
agenda_jobs_status(void)
{
	return ((volatile Agenda *) my_agenda)->jobs;
}

void
agenda_set_jobs_status(JobsStatus status)
{
	SpinLockAcquire(&my_agenda->mutex);
	my_agenda->jobs = status;
	SpinLockRelease(&my_agenda->mutex);
}

TimestampTz
agenda_next_time(Task task)
{
	TimestampTz time;

	SpinLockAcquire(&my_agenda->mutex);
	time = my_agenda->times[task];
	SpinLockRelease(&my_agenda->mutex);
	return time;
}

bool
agenda_take(Task task, TimestampTz now)
{
	bool due;

	SpinLockAcquire(&my_agenda->mutex);
	due = my_agenda->times[task] <= now;
	if (due)
		my_agenda->times[task] = TIME_NEVER;
	SpinLockRelease(&my_agenda->mutex);
	return due;
}

/* Which pools have queues flagged for a notification? */
uint32
agenda_take_pools(TimestampTz now)
{
	uint32 pools;

	SpinLockAcquire(&my_agenda->mutex);
	pools = my_agenda->pools;
	my_agenda->pools = 0;
	my_agenda->notified_at = now;
	SpinLockRelease(&my_agenda->mutex);
	return pools;
}
