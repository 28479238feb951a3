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

typedef struct TableDefinition
{
	const char *names[2]; /* logged and unlogged; either can be NULL */
} TableDefinition;

extern const TableDefinition table_definitions[STORE_COUNT];

/* Must the worker wait for the end of a restore before it acts on this table's rows? */
extern bool schema_awaits_restore(const char *name);

/* Is it the table of schedules, or that of handlers? */
extern bool schema_is_for_jobs(const char *name);

#endif
