/*
 * hold_up.h
 *	  Counts a queue's messages by what holds them up.
 */
#ifndef JMSQ_HOLD_UP_H
#define JMSQ_HOLD_UP_H

#include "ops/obstacle.h"

/* How much to read, in rows: for somebody who asks about one queue, and for a monitor of all. */
#define HOLD_UP_THOROUGH 250000
#define HOLD_UP_QUICK 10000

/* Messages that wait for the same reason. */
typedef struct HoldUp
{
	int64 messages;
	TimestampTz since; /* when the one that has waited longest began to */
	TimestampTz until; /* the earliest end, or TIME_NEVER */

	/* Of the message that stands for them all.  In a group, that is the one that is waited for. */
	int64 id;
	char *detail;
	char *remedy;
} HoldUp;

typedef struct HoldUps
{
	/* By a message's own obstacle.  The element for OBSTACLE_GROUP is not used. */
	HoldUp own[OBSTACLE_COUNT];

	/* Those that wait in a group, by the obstacle of the message that they wait for. */
	HoldUp behind[OBSTACLE_COUNT];

	bool is_partial[OBSTACLE_COUNT]; /* more messages may have this obstacle */
} HoldUps;

/* These check no right. */
extern HoldUps *hold_up_count(const Destination *queue, int64 effort);

/* What holds up most of the ready messages.  OBSTACLE_NONE if one can go, or there is none. */
extern Obstacle hold_up_main(const Destination *queue);

#endif
