/*
 * calendar.c
 *	  Finds the next time that matches the fields of a cron expression.
 *
 * A "reading" is what a wall clock shows, counted in seconds from the start of Julian day 0.
 * It knows no zone, so all its days are equally long.  A zone cuts real time into stretches, within
 * each of which the reading is the time plus one offset.  The search goes stretch by stretch.
 *
 * Where two stretches meet, readings are skipped or repeated.  With a star in the minute or the
 * hour, that is simply what happens.  A fixed time is looked for from the highest reading that the
 * clock has shown so far, and so comes once in either case.  For 02:30:
 *
 *		the clock goes from 02:00 to 03:00		found from 02:00 on, and put off until the jump
 *		the clock goes from 03:00 to 02:00		found before the jump; after it, not from 03:00 on
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/datetime.h"

#include "base/position.h"
#include "cron/fields.h"

#define NO_READING PG_INT64_MAX
#define SUNDAY 0
#define SATURDAY 6

#define UNIX_EPOCH ((int64) UNIX_EPOCH_JDATE * SECS_PER_DAY)
#define POSTGRES_EPOCH ((int64) POSTGRES_EPOCH_JDATE * SECS_PER_DAY)

/* The rarest day, 29 February on a given day of the week, can be 40 years from the next. */
#define SEARCH_DAYS (50 * 366)

/* No clock was ever set back by more than a day. */
#define LOOK_BACK (2 * (int64) SECS_PER_DAY)

typedef struct Month
{
	int number;
	int first; /* the Julian day of its first day */
	int length;
} Month;

static Month
month_of(int julian_day)
{
	int year;
	int number;
	int day;

	j2date(julian_day, &year, &number, &day);
	return (Month){number, julian_day - day + 1, day_tab[isleap(year)][number - 1]};
}

static int
weekday_of(const Month *month, int day)
{
	return j2day(month->first + day - 1);
}

/* The Monday to Friday that is nearest to a day, within its month. */
static int
nearest_workday(const Month *month, int day)
{
	if (weekday_of(month, day) == SATURDAY)
		return day == 1 ? day + 2 : day - 1;
	if (weekday_of(month, day) == SUNDAY)
		return day == month->length ? day - 2 : day + 1;
	return day;
}

static bool
matches_day_of_month(const CronSets *sets, const Month *month, int day)
{
	if (fields_set_has(sets->values[FIELD_DAY], day) ||
		fields_set_has(sets->days_before_last, month->length - day))
		return true;
	for (uint64 rest = sets->nearest_workdays; rest != 0; rest &= rest - 1)
	{
		int target = pg_rightmost_one_pos64(rest);

		if (target <= month->length &&
			nearest_workday(month, target == 0 ? month->length : target) == day)
			return true;
	}
	return false;
}

static bool
matches_day(const CronFields *fields, const Month *month, int day)
{
	const CronSets *sets = &fields->sets;
	uint64 weekdays = sets->values[FIELD_WEEKDAY] | sets->nth_weekdays[(day - 1) / DAYS_IN_WEEK] |
					  (day + DAYS_IN_WEEK > month->length ? sets->last_weekdays : 0);
	bool by_week = fields_set_has(weekdays, weekday_of(month, day));

	return fields->either_day ? by_week || matches_day_of_month(sets, month, day)
							  : by_week && matches_day_of_month(sets, month, day);
}

/* The first Julian day from "from" on that matches, or -1. */
static int
next_day(const CronFields *fields, int from)
{
	for (Month month = month_of(from); month.first < from + SEARCH_DAYS;
		 month = month_of(month.first + month.length))
	{
		if (!fields_set_has(fields->sets.values[FIELD_MONTH], month.number))
			continue;
		for (int day = Max(from - month.first, 0) + 1; day <= month.length; day++)
			if (matches_day(fields, &month, day))
				return month.first + day - 1;
	}
	return -1;
}

bool
fields_have_a_day(const CronFields *fields)
{
	return next_day(fields, POSTGRES_EPOCH_JDATE) >= 0;
}

/* The first second of a day from "second" on that matches, or -1. */
static int
next_second(const CronSets *sets, int second)
{
	while (second < SECS_PER_DAY)
	{
		if (!fields_set_has(sets->values[FIELD_HOUR], second / SECS_PER_HOUR))
			second += SECS_PER_HOUR - second % SECS_PER_HOUR;
		else if (!fields_set_has(sets->values[FIELD_MINUTE],
								 second % SECS_PER_HOUR / SECS_PER_MINUTE))
			second += SECS_PER_MINUTE - second % SECS_PER_MINUTE;
		else if (!fields_set_has(sets->values[FIELD_SECOND], second % SECS_PER_MINUTE))
			second++;
		else
			return second;
	}
	return -1;
}

/* The first reading from "from" on that matches. */
static int64
next_reading(const CronFields *fields, int64 from)
{
	int today = (int) (from / SECS_PER_DAY);
	int second = next_second(&fields->sets, (int) (from % SECS_PER_DAY));
	int day = next_day(fields, second >= 0 ? today : today + 1);

	if (day < 0)
		return NO_READING;
	return (int64) day * SECS_PER_DAY + (day == today ? second : next_second(&fields->sets, 0));
}

/*
 * Gives the end of the stretch that goes on from "start", or "limit" if that is sooner.  It asks
 * about the next second, since right at a zone's last listed change the server sees no more coming.
 */
static int64
find_stretch(const pg_tz *zone, int64 start, int64 limit, long *offset)
{
	pg_time_t time = start + 1 - UNIX_EPOCH;
	pg_time_t boundary;
	long next_offset;
	int is_dst;
	int found =
		pg_next_dst_boundary(&time, offset, &is_dst, &boundary, &next_offset, &is_dst, zone);

	if (found < 0)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"));
	return found == 0 ? limit : Min(boundary + UNIX_EPOCH, limit);
}

TimestampTz
fields_next(const CronFields *fields, const pg_tz *zone, TimestampTz after)
{
	int64 first = after / USECS_PER_SEC - (after % USECS_PER_SEC < 0) + 1 + POSTGRES_EPOCH;
	int64 limit = Min(first + (int64) SEARCH_DAYS * SECS_PER_DAY,
					  END_TIMESTAMP / USECS_PER_SEC + POSTGRES_EPOCH);
	int64 unshown = 0; /* the clock has shown no reading from this one on */
	int64 end;

	for (int64 start = first - LOOK_BACK; start < limit; start = end)
	{
		long offset;

		end = find_stretch(zone, start, limit, &offset);
		if (end > first)
		{
			int64 from = Max(Max(start, first) + offset, 0);
			int64 reading;

			if (fields->is_fixed_time)
				from = start >= first ? unshown : Max(from, unshown);
			reading = next_reading(fields, from);
			if (reading < end + offset)
				return (Max(reading - offset, start) - POSTGRES_EPOCH) * USECS_PER_SEC;
		}
		unshown = Max(unshown, end + offset);
	}
	return TIME_NEVER;
}
