/*
 * duration.h
 *	  Adds milliseconds to times.
 */
#ifndef JMSQ_DURATION_H
#define JMSQ_DURATION_H

#include "base/position.h"

#define USECS_PER_MSEC INT64CONST(1000)

/* A sum past the end of the calendar gives its last moment.  "ms" must not be negative. */
static inline TimestampTz
duration_add(TimestampTz time, int64 ms)
{
	const TimestampTz last = END_TIMESTAMP - 1;

	return ms > (last - Max(time, 0)) / USECS_PER_MSEC ? last : time + ms * USECS_PER_MSEC;
}

/* A time as JMS gives one, in milliseconds. */
static inline int64
duration_since_1970(TimestampTz time)
{
	return time / USECS_PER_MSEC +
		   (int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000;
}

#endif
