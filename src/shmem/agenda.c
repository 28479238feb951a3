/*
 * agenda.c
 *	  Each database's worker: whether it runs, and when it next has something to do.
 *
 * A new worker starts with a sweep, so nothing planned here has to outlive the worker or the slot.
 */
#include "postgres.h"

#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/procarray.h"
#include "storage/spin.h"

#include "base/compat.h"
#include "base/duration.h"
#include "shmem/agenda.h"

/* Unless a consumer is known to be idle, notifications are at least this far apart. */
#define COALESCE_MS 20

#define START_TIMEOUT_MS 3000
#define RETRY_MS 500

typedef struct Agenda
{
	/* Guarded by the directory's lock. */
	Oid database;
	int members;
	bool is_watched;
	char path[MAXPGPATH / 8]; /* of the database, while it is watched */

	/* Guarded by the mutex, which is the innermost of all locks. */
	slock_t mutex;
	WorkerStatus status;
	TimestampTz launch_at; /* no launch is tried before this */
	bool warned;
	int worker; /* its process number */
	uint32 pools;
	TimestampTz notified_at;
	TimestampTz times[TASK_COUNT];
} Agenda;

/* There is an agenda for every process, so a free one can always be found. */
typedef struct Directory
{
	LWLock lock; /* taken after a pool's */
	int launcher_pid;
	Agenda agendas[FLEXIBLE_ARRAY_MEMBER];
} Directory;

static Directory *directory;
static Agenda *mine = NULL;

static Size
area_size(int tracked_queues)
{
	return offsetof(Directory, agendas) + MaxBackends * sizeof(Agenda);
}

static void
area_attach(void *memory, int tracked_queues, bool initialize)
{
	directory = memory;
	if (initialize)
		segment_initialize_lock(&directory->lock);
}

const SegmentArea agenda_area = {area_size, area_attach};

static Agenda *
find_agenda(Oid database)
{
	for (int i = 0; i < MaxBackends; i++)
		if (directory->agendas[i].database == database)
			return &directory->agendas[i];
	return NULL;
}

static Agenda *
new_agenda(void)
{
	Agenda *agenda = find_agenda(InvalidOid);

	if (agenda == NULL)
		for (agenda = directory->agendas; agenda->members > 0; agenda++)
			;
	*agenda = (Agenda){.database = MyDatabaseId, .status = WORKER_ABSENT};
	SpinLockInit(&agenda->mutex);
	return agenda;
}

void
agenda_join(void)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	mine = find_agenda(MyDatabaseId);
	if (mine == NULL)
		mine = new_agenda();

	/* A launch for an earlier database with this OID may have come to nothing. */
	if (mine->members++ == 0)
	{
		SpinLockAcquire(&mine->mutex);
		mine->launch_at = TIME_PAST;
		SpinLockRelease(&mine->mutex);
	}
	LWLockRelease(&directory->lock);
}

void
agenda_leave(void)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	mine->members--;
	mine = NULL;
	LWLockRelease(&directory->lock);
}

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
	SpinLockAcquire(&mine->mutex);
	plan_and_release(mine, task, time);
}

void
agenda_plan_notification(uint32 pools, bool urgent)
{
	SpinLockAcquire(&mine->mutex);
	mine->pools |= pools;
	plan_and_release(mine, TASK_NOTIFY,
					 urgent ? TIME_PAST : mine->notified_at + COALESCE_MS * USECS_PER_MSEC);
}

void
agenda_plan_sweep(Oid database, TimestampTz time)
{
	Agenda *agenda;

	if (time == TIME_NEVER)
		return;
	LWLockAcquire(&directory->lock, LW_SHARED);
	agenda = find_agenda(database);
	if (agenda != NULL)
	{
		SpinLockAcquire(&agenda->mutex);
		plan_and_release(agenda, TASK_SWEEP, time);
	}
	LWLockRelease(&directory->lock);
}

WorkerStatus
agenda_worker_status(void)
{
	return ((volatile Agenda *) mine)->status;
}

/* With no database, this starts the launcher. */
static bool
register_process(Oid database)
{
	const char *role = OidIsValid(database) ? "worker" : "sentry";
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS |
					 (OidIsValid(database) ? BGWORKER_BACKEND_DATABASE_CONNECTION : 0),
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "jmsq",
		.bgw_main_arg = ObjectIdGetDatum(database),
	};

	snprintf(process.bgw_name, BGW_MAXLEN, "jmsq %s", role);
	snprintf(process.bgw_type, BGW_MAXLEN, "jmsq %s", role);
	snprintf(process.bgw_function_name, BGW_MAXLEN, "jmsq_%s_main", role);
	return RegisterDynamicBackgroundWorker(&process, NULL);
}

/* Tries unless that was done a moment ago.  Gives false if it found no slot. */
static bool
launch_worker(Agenda *agenda)
{
	TimestampTz now = segment_clock();
	bool launch;

	SpinLockAcquire(&agenda->mutex);
	launch = agenda->status != WORKER_RUNNING && agenda->launch_at <= now;
	if (launch)
	{
		agenda->launch_at = duration_add(now, START_TIMEOUT_MS);
		if (agenda->status == WORKER_ABSENT)
			agenda->status = WORKER_STARTING;
	}
	SpinLockRelease(&agenda->mutex);
	if (!launch || register_process(agenda->database))
		return true;

	SpinLockAcquire(&agenda->mutex);
	if (agenda->status != WORKER_RUNNING)
	{
		agenda->status = WORKER_NO_SLOT;
		agenda->launch_at = duration_add(now, RETRY_MS);
	}
	SpinLockRelease(&agenda->mutex);
	return false;
}

void
agenda_ensure_worker(void)
{
	bool warn;

	if (agenda_worker_status() == WORKER_RUNNING || launch_worker(mine))
		return;

	SpinLockAcquire(&mine->mutex);
	warn = !mine->warned;
	mine->warned = true;
	SpinLockRelease(&mine->mutex);
	if (warn)
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("jmsq worker cannot start: no background worker slot is free"),
				errdetail("Messages are still delivered, but listeners are not notified, and only "
						  "jmsq.maintain() moves expired messages and dead letters."),
				errhint("Raise max_worker_processes."));
}

bool
agenda_take_office(void)
{
	bool vacant;

	SpinLockAcquire(&mine->mutex);
	vacant = mine->status != WORKER_RUNNING;
	if (vacant)
	{
		mine->status = WORKER_RUNNING;
		mine->worker = MyProcNumber;
		mine->warned = false;
		mine->pools = PG_UINT32_MAX;
		for (int task = 0; task < TASK_COUNT; task++)
			mine->times[task] = TIME_PAST;
	}
	SpinLockRelease(&mine->mutex);
	return vacant;
}

void
agenda_leave_office(void)
{
	SpinLockAcquire(&mine->mutex);
	mine->status = WORKER_ABSENT;
	mine->launch_at = TIME_PAST;
	SpinLockRelease(&mine->mutex);
}

void
agenda_ask_for_watch(void)
{
	bool needs_launcher;

	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	mine->is_watched = true;
	strlcpy(mine->path, DatabasePath, sizeof(mine->path));
	needs_launcher = directory->launcher_pid == 0;
	LWLockRelease(&directory->lock);
	if (needs_launcher)
		register_process(InvalidOid);
}

/* Gives whether the database has to be watched any longer. */
static bool
watch_database(Agenda *agenda)
{
	if (((volatile Agenda *) agenda)->status == WORKER_RUNNING || access(agenda->path, F_OK) != 0)
		return false;
	if (CountDBConnections(agenda->database) > 0)
		launch_worker(agenda);
	return true;
}

bool
agenda_watch(void)
{
	bool is_needed = false;
	bool is_in_the_way = false;

	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	if (directory->launcher_pid == 0 || directory->launcher_pid == MyProcPid)
	{
		for (Agenda *agenda = directory->agendas; agenda < directory->agendas + MaxBackends;
			 agenda++)
		{
			agenda->is_watched = agenda->is_watched && watch_database(agenda);
			is_needed |= agenda->is_watched;
			is_in_the_way |=
				agenda->members > 0 && ((volatile Agenda *) agenda)->status == WORKER_NO_SLOT;
		}
		is_needed &= !is_in_the_way;
		directory->launcher_pid = is_needed ? MyProcPid : 0;
	}
	LWLockRelease(&directory->lock);
	return is_needed;
}

void
agenda_leave_watch(void)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	if (directory->launcher_pid == MyProcPid)
		directory->launcher_pid = 0;
	LWLockRelease(&directory->lock);
}

TimestampTz
agenda_next_time(Task task)
{
	TimestampTz time;

	SpinLockAcquire(&mine->mutex);
	time = mine->times[task];
	SpinLockRelease(&mine->mutex);
	return time;
}

bool
agenda_take(Task task, TimestampTz now)
{
	bool due;

	SpinLockAcquire(&mine->mutex);
	due = mine->times[task] <= now;
	if (due)
		mine->times[task] = TIME_NEVER;
	SpinLockRelease(&mine->mutex);
	return due;
}

/* Which pools have queues flagged for a notification? */
uint32
agenda_take_pools(TimestampTz now)
{
	uint32 pools;

	SpinLockAcquire(&mine->mutex);
	pools = mine->pools;
	mine->pools = 0;
	mine->notified_at = now;
	SpinLockRelease(&mine->mutex);
	return pools;
}
