/*
 * schema.h
 *	  Which tables jmsq has, and what columns the library expects of them.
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
	STORE_HANDLER_ERROR,
	STORE_BODY,
	STORE_TENANT_LIMIT,
	STORE_RETIRED_VALUE,
	STORE_COUNT
} StoreId;

/* A column list has a letter for each column's type: see schema_column_type(). */
typedef struct TableDefinition
{
	const char *names[2]; /* logged and unlogged; either can be NULL */
	const char *columns;
} TableDefinition;

extern const TableDefinition table_definitions[STORE_COUNT];

extern Oid schema_column_type(char letter);

/* Must the worker wait for the end of a restore before it acts on this table's rows? */
extern bool schema_awaits_restore(const char *name);

#endif
