/*
 * worker_directory.c
 *	  The shared record of each database that uses jmsq, and the processes that have joined it.
 *
 * A record with no members can be given to another database at any time.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/worker_directory.h"

Directory *worker_directory;
WorkerState *my_worker_state = NULL;

void
worker_directory_attach(SegmentLayout *layout)
{
	worker_directory =
		segment_carve(layout, offsetof(Directory, states) + MaxBackends * sizeof(WorkerState));
	if (layout->initialize)
		segment_initialize_lock(&worker_directory->lock);
}

WorkerState *
worker_directory_find(Oid database)
{
	for (int i = 0; i < MaxBackends; i++)
		if (worker_directory->states[i].database == database)
			return &worker_directory->states[i];
	return NULL;
}

/* What would be lost with a record.  Without members, nobody changes it. */
static int
worth_of(const WorkerState *state)
{
	if (state->members > 0)
		return 4;
	if (state->is_listed)
		return state->jobs != JOBS_NONE ? 3 : 2;
	return OidIsValid(state->database) ? 1 : 0;
}

WorkerState *
worker_directory_enter(Oid database)
{
	WorkerState *state = worker_directory_find(database);

	if (state != NULL)
		return state;
	state = worker_directory->states;
	for (int i = 1; i < MaxBackends; i++)
		if (worth_of(&worker_directory->states[i]) < worth_of(state))
			state = &worker_directory->states[i];
	*state = (WorkerState){.database = database, .status = WORKER_ABSENT};
	SpinLockInit(&state->mutex);
	return state;
}

void
worker_state_join(void)
{
	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	my_worker_state = worker_directory_enter(MyDatabaseId);

	/* A launch for an earlier database with this OID may have come to nothing. */
	if (my_worker_state->members++ == 0)
	{
		SpinLockAcquire(&my_worker_state->mutex);
		my_worker_state->launch_at = 0;
		SpinLockRelease(&my_worker_state->mutex);
	}
	LWLockRelease(&worker_directory->lock);
}

void
worker_state_leave(void)
{
	LWLockAcquire(&worker_directory->lock, LW_EXCLUSIVE);
	my_worker_state->members--;
	my_worker_state = NULL;
	LWLockRelease(&worker_directory->lock);
}

int
worker_state_member_count(void)
{
	return ((volatile WorkerState *) my_worker_state)->members;
}
