/*
 * result.h
 *	  Builds the rows that SQL functions return.
 */
#ifndef JMSQ_RESULT_H
#define JMSQ_RESULT_H

#include "funcapi.h"

#include "queue/sink.h"

#define MAX_RESULT_COLUMNS 32

/* A set of rows, which spills to disk.  A row is built from left to right. */
typedef struct ResultSet
{
	ReturnSetInfo *set;
	bool is_writing; /* true after an error only if it was the store's */
	int count;
	Datum values[MAX_RESULT_COLUMNS];
	bool nulls[MAX_RESULT_COLUMNS];
} ResultSet;

extern void result_begin(ResultSet *result, FunctionCallInfo fcinfo);
extern void result_end_row(ResultSet *result);

static inline void
result_add_if(ResultSet *result, Datum value, bool present)
{
	result->values[result->count] = value;
	result->nulls[result->count++] = !present;
}

static inline void
result_add(ResultSet *result, Datum value)
{
	result_add_if(result, value, true);
}

/* TIME_NEVER gives NULL. */
static inline void
result_add_time(ResultSet *result, TimestampTz time)
{
	result_add_if(result, Int64GetDatum(time), time != TIME_NEVER);
}

extern void result_add_string(ResultSet *result, const char *string);

/* Values from a row.  NULL gives NULL, or for properties an empty object. */
extern void result_add_stored(ResultSet *result, struct varlena *value);
extern void result_add_properties(ResultSet *result, struct varlena *properties);

/* The columns of the type jmsq.message. */
extern void result_add_message(ResultSet *result, const Output *output);

/* Gives each message as a row of the type jmsq.message. */
typedef struct MessageResult
{
	Sink sink;
	ResultSet result;
	MemoryContext row_context;
} MessageResult;

extern void result_begin_messages(MessageResult *messages, FunctionCallInfo fcinfo);
extern void result_end_messages(MessageResult *messages);

/* One message as a value of the type jmsq.message, whose descriptor this takes. */
extern Datum result_message(const Output *output, TupleDesc descriptor);

extern const char *result_state_name(MessageState state);

#endif
