/*
 * period.h
 *	  The interval of "@every", and its multiples.
 */
#ifndef JMSQ_PERIOD_H
#define JMSQ_PERIOD_H

#include "datatype/timestamp.h"
#include "pgtime.h"

/* Takes what the type interval does, from a second up.  Raises 22023. */
extern Interval period_parse(const char *text);

/* The first time after "after" that is one or more periods from the origin, or TIME_NEVER. */
extern TimestampTz period_next(const Interval *period, TimestampTz origin, pg_tz *zone,
							   TimestampTz after);

#endif
