/*
 * cron.c
 *	  Cron expressions of both kinds: those with fields, and "@every".
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/position.h"
#include "cron/cron.h"
#include "cron/period.h"
#include "cron/zone.h"

#define EVERY "@every"

Cron
cron_compile(const char *expression, const char *zone, TimestampTz origin)
{
	const char *start = expression + strspn(expression, CRON_SPACES);
	Cron cron = {.origin = origin, .is_periodic = pg_strncasecmp(start, EVERY, strlen(EVERY)) == 0};

	if (cron.is_periodic)
		cron.period = period_parse(start + strlen(EVERY));
	else
		fields_parse(start, &cron.fields);
	cron.zone = zone_find(zone);
	return cron;
}

Ambiguity
cron_ambiguity(const char *expression, const char *zone)
{
	Ambiguity ambiguity = cron_compile(expression, "UTC", 0).fields.ambiguity;

	return ambiguity.message != NULL ? ambiguity : zone_ambiguity(zone);
}

bool
cron_is_equal(const Cron *a, const Cron *b)
{
	return a->zone == b->zone && a->period.month == b->period.month &&
		   a->period.day == b->period.day && a->period.time == b->period.time &&
		   fields_are_equal(&a->fields, &b->fields);
}

TimestampTz
cron_next(const Cron *cron, TimestampTz after)
{
	CHECK_FOR_INTERRUPTS();
	if (after == TIME_NEVER)
		return TIME_NEVER;
	return cron->is_periodic ? period_next(&cron->period, cron->origin, cron->zone, after)
							 : fields_next(&cron->fields, cron->zone, after);
}

static bool
has_more_than(const Cron *cron, TimestampTz time, TimestampTz now, int count)
{
	for (; count > 0 && time <= now; count--)
		time = cron_next(cron, time);
	return time <= now;
}

/* It bisects, since a year without a server is 31 million times of "* * * * * *". */
TimestampTz
cron_skip(const Cron *cron, TimestampTz first, TimestampTz now, int keep)
{
	TimestampTz too_early = first - 1;
	TimestampTz late_enough = now;

	if (!has_more_than(cron, first, now, keep))
		return first;
	while (too_early + 1 < late_enough)
	{
		TimestampTz middle = too_early + (late_enough - too_early) / 2;

		if (has_more_than(cron, cron_next(cron, middle), now, keep))
			too_early = middle;
		else
			late_enough = middle;
	}
	return cron_next(cron, late_enough);
}
