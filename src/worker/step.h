/*
 * step.h
 *	  Runs a step of the worker's work in a transaction of its own.
 */
#ifndef JMSQ_STEP_H
#define JMSQ_STEP_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The most rows that a step deals with, and the pause after one that has failed. */
#define SLICE_ROWS 5000
#define RETRY_AFTER_ERROR_MS 1500

typedef void (*Step)(void);

/* Skips the step if the extension is missing or of another version.  If it fails, logs the error
 * and gives false. */
extern bool step_try(Step step, const char *activity);
extern bool step_try_without_extension(Step step, const char *activity);

/* Did the database have the extension at the last step? */
extern bool step_found_extension(void);

/* When to look again for a time of jmsq's clock, on the monotonic one. */
extern int64 step_monotonic_time(TimestampTz time);

/* Appends a copy to a list that outlasts the step, in TopMemoryContext. */
extern List *step_append_copy(List *list, const void *item, Size size);

#endif
