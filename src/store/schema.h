/*
 * schema.h
 *	  Which tables jmsq has.  Their definitions are in sql/tables.
 */
#ifndef JMSQ_SCHEMA_H
#define JMSQ_SCHEMA_H

typedef enum StoreId
{
	STORE_MESSAGE,
	STORE_DESTINATION,
	STORE_CREATOR,
	STORE_ATTACHMENT,
	STORE_DEDUPE,
	STORE_PERMISSION,
	STORE_EVENT,
	STORE_SCHEDULE,
	STORE_HANDLER,
	STORE_JOB_HOME,
	STORE_BODY,
	STORE_TENANT_LIMIT,
	STORE_RETIRED_VALUE,
	STORE_RATE_WINDOW,
	STORE_BARRIER,
	STORE_FOLLOW_UP,
	STORE_TALLY,
	STORE_COUNT
} StoreId;

/* Logged and unlogged; either can be NULL. */
extern const char *const table_names[STORE_COUNT][2];

/* Must the worker wait for the end of a restore before it acts on this table's rows? */
extern bool schema_awaits_restore(const char *name);

/* Is it the table of schedules, or that of handlers? */
extern bool schema_is_for_jobs(const char *name);

#endif
