/*
 * clock.h
 *	  A clock for time-outs and pacing, which a step of the system's clock does not move.
 */
#ifndef JMSQ_CLOCK_H
#define JMSQ_CLOCK_H

#include <time.h>

#include "datatype/timestamp.h"

/* Microseconds since some moment before the server started; the same in all its processes. */
static inline int64
clock_monotonic(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * USECS_PER_SEC + now.tv_nsec / 1000;
}

#endif
