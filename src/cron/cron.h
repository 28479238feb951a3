/*
 * cron.h
 *	  Cron expressions, and the times that they name.  This folder knows nothing of messages.
 */
#ifndef JMSQ_CRON_H
#define JMSQ_CRON_H

#include "cron/fields.h"

#define CRON_MAX_BYTES 1024

typedef struct Cron
{
	pg_tz *zone;
	bool is_periodic;
	CronFields fields;	/* unless it is periodic */
	Interval period;	/* of "@every" */
	TimestampTz origin; /* from which periods are counted */
} Cron;

/* Raises 22023, with the field and the cause. */
extern Cron cron_compile(const char *expression, const char *zone, TimestampTz origin);

/* Of an expression that compiles.  The zone has the server's spelling, but need not exist here. */
extern Ambiguity cron_ambiguity(const char *expression, const char *zone);

/* Do they say the same, however they were spelled?  The origins are not compared. */
extern bool cron_is_equal(const Cron *a, const Cron *b);

/* The first time that is later than "after", or TIME_NEVER. */
extern TimestampTz cron_next(const Cron *cron, TimestampTz after);

/* Of the times from "first" on, skips as few as leaves at most "keep" that are not after "now". */
extern TimestampTz cron_skip(const Cron *cron, TimestampTz first, TimestampTz now, int keep);

#endif
