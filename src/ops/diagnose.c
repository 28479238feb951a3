/*
 * diagnose.c
 *	  Says in words what holds back a whole queue.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "destination/nearest.h"
#include "destination/resolve.h"
#include "ops/diagnose.h"
#include "ops/hold_up.h"
#include "session/rights.h"
#include "shmem/stats.h"
#include "shmem/waiter.h"

static const char *
describe_consumers(const Destination *queue, const HoldUp *ready)
{
	TimestampTz delivered_at = stats_facts(queue->id).delivered_at;
	int waiting = waiter_count(queue->id);
	const char *since =
		psprintf("A receive could take them now. The oldest has been ready since %s.",
				 timestamptz_to_str(ready->since));

	if (waiting > 0)
		return psprintf("%s Consumers that wait and take none: %d. Check their selectors.", since,
						waiting);
	if (delivered_at == 0)
		return psprintf("%s No delivery is known of. Start a consumer.", since);
	return psprintf("%s The last delivery was at %s. Start a consumer, or more of them.", since,
					timestamptz_to_str(delivered_at));
}

static Diagnosis
diagnose_own(const Destination *queue, Obstacle obstacle, const HoldUp *own)
{
	Diagnosis diagnosis = {obstacle_name(obstacle), own->messages, own->until, own->detail,
						   own->remedy};

	if (own->messages == 0)
		return diagnosis;
	if (obstacle == OBSTACLE_NONE)
	{
		diagnosis.obstacle = "consumer";
		diagnosis.detail = describe_consumers(queue, own);
	}
	else if (obstacle < OBSTACLE_PAUSED)
		diagnosis.detail =
			psprintf("The %s is message %lld. %s", obstacle == OBSTACLE_HOLDER ? "oldest" : "next",
					 (long long) own->id, own->detail);
	return diagnosis;
}

/* Its words are those of the cause that most messages wait for. */
static Diagnosis
diagnose_groups(const HoldUp *behind)
{
	Diagnosis diagnosis = {obstacle_name(OBSTACLE_GROUP), 0, TIME_NEVER};
	const HoldUp *most = behind;

	for (const HoldUp *cause = behind; cause < behind + OBSTACLE_COUNT; cause++)
	{
		diagnosis.messages += cause->messages;
		diagnosis.until = Min(diagnosis.until, cause->until);
		if (cause->messages > most->messages)
			most = cause;
	}
	if (diagnosis.messages == 0)
		return diagnosis;
	diagnosis.detail = psprintf("They wait for another message of their group, such as %lld. %s",
								(long long) most->id, most->detail);
	diagnosis.remedy = most->remedy;
	return diagnosis;
}

static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	const Diagnosis *first = lfirst(a);
	const Diagnosis *second = lfirst(b);

	if (first->messages != second->messages)
		return first->messages > second->messages ? -1 : 1;
	return strcmp(first->obstacle, second->obstacle);
}

List *
diagnose_queue(const char *name)
{
	const Destination *queue = nearest_resolve_queue(name, RIGHT_BROWSE);
	const HoldUps *hold_ups;
	List *diagnoses = NIL;

	if (queue == NULL)
		return NIL;
	hold_ups = hold_up_count(queue, HOLD_UP_THOROUGH);
	for (int obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
	{
		Diagnosis *diagnosis = palloc(sizeof(Diagnosis));

		*diagnosis = obstacle == OBSTACLE_GROUP
						 ? diagnose_groups(hold_ups->behind)
						 : diagnose_own(queue, obstacle, &hold_ups->own[obstacle]);
		if (diagnosis->messages == 0)
			continue;
		if (hold_ups->is_partial[obstacle])
			diagnosis->detail =
				psprintf("There are at least %lld; the queue is too long to read it all. %s",
						 (long long) diagnosis->messages, diagnosis->detail);
		diagnoses = lappend(diagnoses, diagnosis);
	}
	list_sort(diagnoses, compare_sizes);
	return diagnoses;
}
