/*
 * period.c
 *	  The interval of "@every", and its multiples.
 *
 * Months and days follow the zone's calendar, as in timestamptz + interval.  Every time is counted
 * from the origin and not from the time before, so 31 January leads to 28 February and 31 March.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "base/position.h"
#include "cron/fields.h"
#include "cron/period.h"

#define MAX_PERIOD_YEARS 1000
#define USECS_PER_YEAR (DAYS_PER_YEAR * USECS_PER_DAY)

/* The Gregorian calendar's. */
#define MEAN_DAYS_PER_MONTH 30.436875

static _Noreturn void
fail(const char *text, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid interval \"%s\" after @every in cron expression: %s", text, cause),
			errhint("Give from 1 second to %d years, as in \"@every 90 seconds\" or \"@every "
					"1h30m\".",
					MAX_PERIOD_YEARS));
}

/* In microseconds. */
static double
length_of(const Interval *period, double days_per_month)
{
	return (period->month * days_per_month + period->day) * USECS_PER_DAY + (double) period->time;
}

/* As interval_in(), which before PostgreSQL 16 can only raise errors of its own. */
static bool
decode(const char *text, Interval *period)
{
	char buffer[256];
	char *words[MAXDATEFIELDS];
	int types[MAXDATEFIELDS];
	struct pg_itm_in parts = {0};
	int count;
	int kind;
	int error = ParseDateTime(text, buffer, sizeof(buffer), words, types, MAXDATEFIELDS, &count);

	if (error == 0)
		error = DecodeInterval(words, types, count, INTERVAL_FULL_RANGE, &kind, &parts);
	if (error == DTERR_BAD_FORMAT)
		error = DecodeISO8601Interval(pstrdup(text), &kind, &parts);
	return error == 0 && kind == DTK_DELTA && itmin2interval(&parts, period) == 0;
}

Interval
period_parse(const char *text)
{
	Interval period;

	text += strspn(text, CRON_SPACES);
	if (!decode(text, &period))
		fail(text, *text == '\0' ? "it is missing" : "it cannot be read");
	if (length_of(&period, MEAN_DAYS_PER_MONTH) < USECS_PER_SEC)
		fail(text, "it is shorter than a second");
	if (period.month < 0 || period.day < 0 || period.time < 0)
		fail(text, "a part of it is negative");
	if (length_of(&period, MEAN_DAYS_PER_MONTH) > MAX_PERIOD_YEARS * USECS_PER_YEAR)
		fail(text, "it is too long");
	return period;
}

static TimestampTz
add_to_date(TimestampTz time, int64 months, int64 days, pg_tz *zone)
{
	struct pg_tm tm;
	fsec_t fraction;
	int offset;

	if (timestamp2tm(time, &offset, &tm, &fraction, NULL, zone) != 0)
		return TIME_NEVER;
	months += tm.tm_mon - 1;
	tm.tm_year += (int) (months / MONTHS_PER_YEAR);
	tm.tm_mon = (int) (months % MONTHS_PER_YEAR) + 1;
	tm.tm_mday = Min(tm.tm_mday, day_tab[isleap(tm.tm_year)][tm.tm_mon - 1]);
	j2date(date2j(tm.tm_year, tm.tm_mon, tm.tm_mday) + (int) days, &tm.tm_year, &tm.tm_mon,
		   &tm.tm_mday);
	offset = DetermineTimeZoneOffset(&tm, zone);
	return tm2timestamp(&tm, fraction, &offset, &time) == 0 ? time : TIME_NEVER;
}

static TimestampTz
add_periods(const Interval *period, TimestampTz time, int64 count, pg_tz *zone)
{
	int64 usecs;

	if (period->month != 0 || period->day != 0)
		time = add_to_date(time, count * period->month, count * period->day, zone);
	if (pg_mul_s64_overflow(count, period->time, &usecs) ||
		pg_add_s64_overflow(time, usecs, &time) || !IS_VALID_TIMESTAMP(time))
		return TIME_NEVER;
	return time;
}

TimestampTz
period_next(const Interval *period, TimestampTz origin, pg_tz *zone, TimestampTz after)
{
	double passed = ((double) after - (double) origin) / length_of(period, MEAN_DAYS_PER_MONTH);
	TimestampTz time = TIME_PAST;

	/* Months and days vary in length, but never by enough to put the estimate out by a period. */
	for (int64 count = Max((int64) passed - 1, 1); time <= after; count++)
		time = add_periods(period, origin, count, zone);
	return time;
}
