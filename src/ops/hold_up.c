/*
 * hold_up.c
 *	  Finds what keeps a queue's ready messages from going out.
 *
 * It asks what jmsq.explain asks, of a sample of bounded size from the head of the queue.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "engine/lookup.h"
#include "ops/hold_up.h"
#include "queue/scan.h"

#define MAX_ROWS_READ 10000
#define MAX_HOLD_UPS 100

typedef struct Sampler
{
	TablePair tables;
	TimestampTz now;
	HoldUp *current;
	int group_count;
	int64 groups[MAX_HOLD_UPS];
} Sampler;

static bool
is_first_of_group(Sampler *sampler, int64 group)
{
	for (int i = 0; i < sampler->group_count; i++)
		if (sampler->groups[i] == group)
			return false;
	sampler->groups[sampler->group_count++] = group;
	return true;
}

/* If that message is ready too, the group is not what holds it up. */
static bool
blame_front(void *argument, const Destination *queue, MessageRow *row)
{
	Sampler *sampler = argument;
	HoldUp *hold_up = sampler->current;
	const Explanation *front = explain_row(&sampler->tables, queue, row, sampler->now);

	if (front == NULL)
		return true;
	hold_up->cause_id = row->position.id;
	hold_up->cause = *front;
	if (front->state == STATE_READY)
		hold_up->obstacle = front->obstacle;
	return false;
}

static HoldUp *
examine(Sampler *sampler, const Destination *queue, MessageRow *row)
{
	const Explanation *own = explain_row(&sampler->tables, queue, row, sampler->now);

	if (own == NULL)
		return NULL;
	sampler->current = palloc(sizeof(HoldUp));
	*sampler->current = (HoldUp){.id = row->position.id,
								 .ready_since = Max(row->position.due, row->delivery.retry_at),
								 .obstacle = own->obstacle,
								 .cause_id = row->position.id,
								 .cause = *own};
	if (own->waits_for != 0)
		lookup_message(&sampler->tables, queue, own->waits_for, GetActiveSnapshot(), blame_front,
					   sampler);
	return sampler->current;
}

List *
hold_up_sample(const Destination *queue)
{
	Sampler sampler = {table_pair_open(STORE_MESSAGE, AccessShareLock), segment_clock()};
	ScanOptions options = {
		.purpose = SCAN_UNHINTED, .snapshot = GetActiveSnapshot(), .now = sampler.now};
	Scan *scan = scan_begin(&sampler.tables, queue, &options);
	List *hold_ups = NIL;
	MessageRow *row;

	for (int read = 0, examined = 0;
		 read < MAX_ROWS_READ && examined < MAX_HOLD_UPS && (row = scan_next(scan)) != NULL; read++)
	{
		HoldUp *hold_up;

		if (!row->row->visible || state_shown(row, queue, sampler.now) != STATE_READY ||
			(row->group != 0 && !is_first_of_group(&sampler, row->group)))
			continue;
		examined++;
		if ((hold_up = examine(&sampler, queue, row)) != NULL)
			hold_ups = lappend(hold_ups, hold_up);
	}
	scan_end(scan);
	table_pair_close(&sampler.tables);
	return hold_ups;
}
