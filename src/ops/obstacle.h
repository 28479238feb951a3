/*
 * obstacle.h
 *	  Judges what keeps a message from being delivered.
 */
#ifndef JMSQ_OBSTACLE_H
#define JMSQ_OBSTACLE_H

#include "queue/group.h"
#include "queue/limit.h"

/* If several apply, the first counts. */
typedef enum Obstacle
{
	OBSTACLE_HOLDER,
	OBSTACLE_RETRY,
	OBSTACLE_DELAY,
	OBSTACLE_PAUSED,
	OBSTACLE_GROUP,
	OBSTACLE_LIMIT,
	OBSTACLE_NONE /* a receive could take it now */
} Obstacle;

#define OBSTACLE_COUNT (OBSTACLE_NONE + 1)

typedef struct Verdict
{
	MessageState state; /* as users are told */
	Obstacle obstacle;
	TimestampTz until; /* or TIME_NEVER */
	GroupWait group;   /* for OBSTACLE_GROUP */
	Limited limited;   /* for OBSTACLE_LIMIT, and for a tenant's OBSTACLE_PAUSED */
} Verdict;

/* Judges the messages of one queue.  It asks about each group and each tenant only once. */
typedef struct Judge
{
	TablePair *tables;
	const Destination *queue;
	TimestampTz now;
	HTAB *groups;
	HTAB *tenants;
	int64 effort; /* so far, in units of about one row read */
} Judge;

extern Judge obstacle_begin(TablePair *tables, const Destination *queue, TimestampTz now);
extern void obstacle_end(Judge *judge);

/* False if the message has expired or been replaced.  It checks no right. */
extern bool obstacle_judge(Judge *judge, MessageRow *row, Verdict *verdict);

/* The message that a group waits for. */
static inline int64
obstacle_group_cause(const Verdict *verdict)
{
	return verdict->group.held_id != 0 ? verdict->group.held_id : verdict->group.front_id;
}

/* Has it been delivered, and waits for a time that no send or reschedule gave it? */
extern bool obstacle_is_between_attempts(const MessageRow *row, TimestampTz now);

/* NULL for OBSTACLE_NONE. */
extern const char *obstacle_name(Obstacle obstacle);

#endif
