/*
 * retired_value.h
 *	  The rows that remember a last value's version after it has left its queue.
 */
#ifndef JMSQ_RETIRED_VALUE_H
#define JMSQ_RETIRED_VALUE_H

#include "utils/snapshot.h"

#include "base/position.h"

/* Laid out as the columns are. */
typedef struct RetiredValue
{
	int64 key;
	int64 id;
	int64 first_id; /* differs if the message was a replay */
	QueueKey queue;
	TimestampTz keep_until; /* at least */
	TimestampTz left_at;	/* it and all earlier versions; TIME_NEVER until that is known */
	TimestampTz sent_at;
} RetiredValue;

extern void retired_value_insert(const RetiredValue *retired, bool unlogged);

/* The key's row with the highest id above some other, or all zero.  The snapshot can be NULL. */
extern RetiredValue retired_value_latest(int64 key, int64 after_id, Snapshot snapshot);

/* Is it still needed?  If so, this may put its keep_until off. */
typedef bool (*RetiredValueTest)(void *argument, RetiredValue *retired, Snapshot snapshot);

/*
 * Deletes those that were to be kept until a time in a span, unless they are needed.  Looks at
 * about "limit" rows, moves *first on, and gives whether there are more.
 */
extern bool retired_value_sweep(TimestampTz *first, TimestampTz last, int64 limit,
								Snapshot snapshot, RetiredValueTest is_needed, void *argument);
extern void retired_value_delete_queue(QueueKey queue);

#endif
