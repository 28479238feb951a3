/*
 * schedule.h
 *	  The rows of schedules.
 */
#ifndef JMSQ_TABLES_SCHEDULE_H
#define JMSQ_TABLES_SCHEDULE_H

#include "nodes/pg_list.h"

#include "tables/message.h"

/* How many of the times that were missed are sent.  The values are stored. */
typedef enum Missed
{
	MISSED_NONE = 0,
	MISSED_LATEST = 1,
	MISSED_ALL = 1000
} Missed;

typedef struct Schedule
{
	int64 key;
	char *name;
	Oid owner; /* it may have been dropped */

	char *cron;
	char *timezone;
	TimestampTz origin; /* from which "@every" counts */
	Missed missed;

	char *destination;
	int64 ttl_ms;
	Message message; /* only its rank, type, group, properties and body */

	TimestampTz next_at; /* when the worker next takes it up */
	TimestampTz owed_at; /* the first time that was neither sent nor skipped */
	TimestampTz last_at; /* the last time that was sent, or TIME_PAST */
	char *last_error;	 /* NULL unless the last try failed */
} Schedule;

/* A schedule's rows, while nobody else can change them. */
typedef struct ScheduleLock
{
	int64 key;
	List *rows;
	Schedule *current; /* NULL if there is none */
} ScheduleLock;

/* What the index on next_at shows from some time on. */
typedef struct DueSchedules
{
	List *keys;			  /* pointers to int64, the longest due first */
	TimestampTz busy_at;  /* the first due one that another transaction is changing */
	TimestampTz other_at; /* the first one that is not due, or did not fit */
} DueSchedules;

extern int64 schedule_key(const char *name);

/* Takes the brief lock.  If a transaction is changing the rows, waits for it or gives false. */
extern bool schedule_lock(ScheduleLock *lock, int64 key, bool wait);
extern void schedule_unlock(ScheduleLock *lock);

/* Under the lock.  With NULL, deletes it. */
extern void schedule_replace(ScheduleLock *lock, const Schedule *replacement);

/* For the worker.  Between the two, others wait for its transaction.  The first needs the lock. */
extern void schedule_take_out(ScheduleLock *lock);
extern void schedule_put_back(const Schedule *schedule);

extern DueSchedules schedule_find_due(TimestampTz from, TimestampTz now, int limit);

/* Up to "limit" of them, without their messages. */
extern List *schedule_list(int limit);

#endif
