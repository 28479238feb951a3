/*
 * runner_slot.h
 *	  What the worker and each process that runs a handler know of each other.
 */
#ifndef JMSQ_RUNNER_SLOT_H
#define JMSQ_RUNNER_SLOT_H

#include "base/position.h"
#include "shmem/segment.h"

#define NO_DEADLINE PG_INT64_MAX

typedef enum RunnerState
{
	RUNNER_STARTING,
	RUNNER_IDLE, /* it waits for a message */
	RUNNER_BUSY,
	RUNNER_DONE,  /* it leaves of its own accord */
	RUNNER_FAILED /* it leaves after an error, which it has recorded */
} RunnerState;

typedef struct RunnerReport
{
	RunnerState state;
	int64 deadline; /* of the call under way, on the monotonic clock; else NO_DEADLINE */
} RunnerReport;

/* Names one use of a slot.  Once the slot is freed, calls with its ticket change nothing. */
typedef struct RunnerTicket
{
	int slot;
	uint32 use;
} RunnerTicket;

extern void runner_slot_attach(SegmentLayout *layout);

/* For the worker.  The first gives false if all slots are taken. */
extern bool runner_slot_claim(QueueKey queue, RunnerTicket *ticket);
extern void runner_slot_free(RunnerTicket ticket);
extern RunnerReport runner_slot_read(RunnerTicket ticket);
extern void runner_slot_set_should_leave(RunnerTicket ticket, bool should_leave);

/* For a worker that can start no runner at all.  A time that has passed withdraws the request. */
extern void runner_slot_ask_for_room(int64 until);
extern bool runner_slot_is_wanted_elsewhere(void);

/* For the runner.  A report of another state than the last wakes the worker. */
extern void runner_slot_report(RunnerTicket ticket, RunnerReport report);
extern bool runner_slot_should_leave(RunnerTicket ticket);

/* How many processes run the handler of a queue in this database. */
extern int runner_slot_count(QueueKey queue);

#endif
