/*
 * layout.h
 *	  The column numbers of jmsq's tables.  Private to src/store.
 *
 * These must agree with the install and update scripts, which say what the columns mean.
 */
#ifndef JMSQ_LAYOUT_H
#define JMSQ_LAYOUT_H

#include "access/htup_details.h"

enum
{
	MESSAGE_LANE = 1,
	MESSAGE_DUE,
	MESSAGE_ID,

	/* These change in place, and are the fields of a Delivery. */
	MESSAGE_TOKEN,
	MESSAGE_HOLD,
	MESSAGE_PRIOR_HOLD,
	MESSAGE_RETRY_AT,
	MESSAGE_RECEIVED_AT,
	MESSAGE_DELIVERY_COUNT,
	MESSAGE_HOLDER_PID,
	MESSAGE_WRITER,

	MESSAGE_SENT_AT,
	MESSAGE_PRODUCER_TXID,
	MESSAGE_EXPIRES_AT,
	MESSAGE_GROUP_KEY,
	MESSAGE_CORRELATION_KEY,
	MESSAGE_DELIVER_AT,
	MESSAGE_GROUP_SEQ,
	MESSAGE_BODY_TYPE,
	MESSAGE_PERSISTENT,
	MESSAGE_DEAD_LETTER,
	MESSAGE_USER_ID,
	MESSAGE_APP_ID,
	MESSAGE_SENT_TO,
	MESSAGE_CORRELATION_ID,
	MESSAGE_REPLY_TO,
	MESSAGE_TYPE,
	MESSAGE_GROUP_ID,
	MESSAGE_PROPERTIES,
	MESSAGE_BODY,
	MESSAGE_BODY_BYTES,

	/* The 1.0 schema ends here. */
	MESSAGE_TENANT_KEY,
	MESSAGE_LAST_VALUE_KEY,
	MESSAGE_SHARES_BODY,
	MESSAGE_TENANT,
	MESSAGE_COLUMNS = MESSAGE_TENANT
};

/* The tables that catalog.c serves start with these two, which are its primary key. */
enum
{
	CATALOG_KEY = 1,
	CATALOG_ROW_ID
};

enum
{
	DESTINATION_NAME = CATALOG_ROW_ID + 1,
	DESTINATION_KIND,
	DESTINATION_REVISION,
	DESTINATION_PAUSED,
	DESTINATION_MAX_DELIVERIES,
	DESTINATION_REDELIVERY_DELAY_MS,
	DESTINATION_REDELIVERY_MULTIPLIER,
	DESTINATION_MAX_REDELIVERY_DELAY_MS,
	DESTINATION_DEAD_LETTER_QUEUE,
	DESTINATION_EXPIRY_QUEUE,
	DESTINATION_DEFAULT_TTL_MS,
	DESTINATION_MAX_LENGTH,
	DESTINATION_DEDUPE_WINDOW_MS,
	DESTINATION_TOPIC,
	DESTINATION_ROUTE,
	DESTINATION_SELECTOR,
	DESTINATION_SHARED,
	DESTINATION_NO_LOCAL,

	/* The 1.0 schema ends here. */
	DESTINATION_REDELIVERY_JITTER,
	DESTINATION_RETENTION_MS,
	DESTINATION_LAST_VALUE_PROPERTY,
	DESTINATION_MAX_IN_FLIGHT,
	DESTINATION_RATE,
	DESTINATION_RATE_PERIOD_MS,
	DESTINATION_TENANT_PROPERTY,
	DESTINATION_TENANT_MAX_IN_FLIGHT,
	DESTINATION_TENANT_RATE,
	DESTINATION_HAS_TENANT_LIMITS
};

enum
{
	CREATOR_ROLE = CATALOG_ROW_ID + 1
};

enum
{
	ATTACHMENT_CONNECTION = CATALOG_ROW_ID + 1
};

enum
{
	DEDUPE_QUEUE = CATALOG_ROW_ID + 1,
	DEDUPE_MESSAGE_ID,
	DEDUPE_SENT_AT,
	DEDUPE_EXPIRES_AT,
	DEDUPE_TEXT
};

enum
{
	PERMISSION_PATTERN = CATALOG_ROW_ID + 1,
	PERMISSION_ROLE,
	PERMISSION_RIGHTS
};

enum
{
	HANDLER_DESTINATION = CATALOG_ROW_ID + 1,
	HANDLER_OWNER,
	HANDLER_FUNCTION_SCHEMA,
	HANDLER_FUNCTION_NAME,
	HANDLER_FUNCTION_OWNER,
	HANDLER_WORKERS,
	HANDLER_SELECTOR,
	HANDLER_TIMEOUT_MS
};

enum
{
	HANDLER_ERROR_HANDLER = CATALOG_ROW_ID + 1,
	HANDLER_ERROR_FAILED_AT,
	HANDLER_ERROR_TEXT
};

enum
{
	TENANT_LIMIT_QUEUE = CATALOG_ROW_ID + 1,
	TENANT_LIMIT_TENANT,
	TENANT_LIMIT_MAX_IN_FLIGHT,
	TENANT_LIMIT_RATE
};

enum
{
	STORED_BODY_ID = 1,
	STORED_BODY_SENT_AT,
	STORED_BODY_INSERTER,
	STORED_BODY_TEXT,
	STORED_BODY_BYTES
};

#define MAX_STORE_COLUMNS MESSAGE_COLUMNS

/* A row's columns, indexed by column number, so element 0 is not used. */
typedef struct Columns
{
	Datum values[MAX_STORE_COLUMNS + 1];
	bool nulls[MAX_STORE_COLUMNS + 1];
} Columns;

/* The columns that the installed schema lacks are NULL. */
static inline void
columns_deform(Columns *columns, HeapTuple tuple, TupleDesc descriptor)
{
	memset(columns->nulls, true, sizeof(columns->nulls));
	heap_deform_tuple(tuple, descriptor, columns->values + 1, columns->nulls + 1);
}

static inline void
columns_set_if(Columns *columns, int column, Datum value, bool present)
{
	columns->values[column] = value;
	columns->nulls[column] = !present;
}

static inline void
columns_set(Columns *columns, int column, Datum value)
{
	columns_set_if(columns, column, value, true);
}

static inline void
columns_set_pointer(Columns *columns, int column, const void *pointer)
{
	columns_set_if(columns, column, PointerGetDatum(pointer), pointer != NULL);
}

static inline void *
columns_pointer(const Columns *columns, int column)
{
	return columns->nulls[column] ? NULL : DatumGetPointer(columns->values[column]);
}

static inline int64
columns_int64_or(const Columns *columns, int column, int64 otherwise)
{
	return columns->nulls[column] ? otherwise : DatumGetInt64(columns->values[column]);
}

#endif
