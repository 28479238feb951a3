/*
 * schedule.h
 *	  The rows of schedules.
 */
#ifndef JMSQ_TABLES_SCHEDULE_H
#define JMSQ_TABLES_SCHEDULE_H

#include "nodes/pg_list.h"

#include "store/stored_role.h"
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
	Oid owner;				 /* it may be missing or dropped */
	StoredRole stored_owner; /* all zero in one that is being declared */

	char *cron;
	char *timezone;
	TimestampTz origin; /* from which "@every" counts */
	Missed missed;

	char *destination;
	int64 ttl_ms;
	Message message; /* only its rank, type, group, properties and body */

	TimestampTz next_at; /* when the worker next takes it up; TIME_NEVER while it is paused */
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

typedef struct DueSchedule
{
	int64 key;
	int64 row_id;
} DueSchedule;

/* What the index on next_at shows from some time on. */
typedef struct DueSchedules
{
	List *rows;			  /* pointers to DueSchedule, the longest due first */
	TimestampTz busy_at;  /* the first due one that another transaction is changing */
	TimestampTz other_at; /* the first one that is not due, or did not fit */
} DueSchedules;

extern int64 schedule_key(const char *name);

static inline bool
schedule_is_paused(const Schedule *schedule)
{
	return schedule->next_at == TIME_NEVER;
}

/* Takes the brief lock.  If a transaction is changing the rows, waits for it. */
extern void schedule_lock(ScheduleLock *lock, int64 key);

/* For the worker: gives false instead.  Rows have come only through it since the given time. */
extern bool schedule_try_lock(ScheduleLock *lock, const DueSchedule *due, TimestampTz alone_since);
extern void schedule_unlock(ScheduleLock *lock);

/* Under the lock.  With NULL, deletes it. */
extern void schedule_replace(ScheduleLock *lock, const Schedule *replacement);

/* For the worker.  Between the two, others wait for its transaction.  The first needs the lock. */
extern void schedule_take_out(ScheduleLock *lock);
extern void schedule_put_back(const Schedule *schedule, TimestampTz stamp);

/* Leaves out those that are paused, and those for whose key "is_held" is true. */
extern DueSchedules schedule_find_due(TimestampTz from, TimestampTz now, int limit,
									  bool (*is_held)(int64 key));

/* Up to "limit" of them, without their messages. */
extern List *schedule_list(int limit);

#endif
