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

WorkerState *
worker_directory_enter(Oid database)
{
	WorkerState *state = worker_directory_find(database);

	if (state != NULL)
		return state;
	state = worker_directory_find(InvalidOid);
	if (state == NULL)
		for (state = worker_directory->states; state->members > 0; state++)
			;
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
