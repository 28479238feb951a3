/*
 * fuzz_cron.c
 *	  Any text is refused with 22023 and a hint, or names times that agree with each other.
 *
 * The first bytes choose a start and a made-up zone, whose clock goes forward and back at a fixed
 * rhythm.  The rest is the expression.
 */
#include "postgres.h"

#include <time.h>

#include "utils/datetime.h"

#include "base/position.h"
#include "cron/fields.h"
#include "shim.h"

#define STEPS 4

struct pg_tz
{
	int16 quarter_hours; /* the offset in winter */
	uint8 jump_minutes;
	uint8 season_days;
};

typedef struct Header
{
	int64 after;
	pg_tz zone;
} Header;

const int day_tab[2][13] = {{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0},
							{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0}};

void
j2date(int jd, int *year, int *month, int *day)
{
	time_t seconds = ((time_t) jd - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
	struct tm tm;

	REQUIRE(gmtime_r(&seconds, &tm) != NULL);
	*year = tm.tm_year + 1900;
	*month = tm.tm_mon + 1;
	*day = tm.tm_mday;
}

int
j2day(int date)
{
	return ((date + 1) % DAYS_IN_WEEK + DAYS_IN_WEEK) % DAYS_IN_WEEK;
}

int
pg_next_dst_boundary(const pg_time_t *timep, long int *before_gmtoff, int *before_isdst,
					 pg_time_t *boundary, long int *after_gmtoff, int *after_isdst, const pg_tz *tz)
{
	int64 length = (tz->season_days + 100) * (int64) SECS_PER_DAY;
	int64 season = *timep / length - (*timep % length < 0);

	*before_gmtoff = (tz->quarter_hours % 60 * 15 + (season & 1) * tz->jump_minutes) * 60;
	*boundary = (season + 1) * length;
	return tz->jump_minutes != 0;
}

static bool
parse(const char *expression, CronFields *fields)
{
	jmp_buf handler;

	shim_error_handler = &handler;
	if (setjmp(handler) != 0)
	{
		shim_error_handler = NULL;
		REQUIRE(shim_error.sqlstate == ERRCODE_INVALID_PARAMETER_VALUE && shim_error.has_hint);
		return false;
	}
	fields_parse(expression, fields);
	shim_error_handler = NULL;
	return true;
}

static void
check_case_is_ignored(char *expression, const CronFields *fields)
{
	CronFields upper;

	for (char *at = expression; *at != '\0'; at++)
		*at = (char) pg_ascii_toupper(*at);
	REQUIRE(parse(expression, &upper) && fields_are_equal(fields, &upper));
}

/* The next time is the same from anywhere before it. */
static void
check_times(const CronFields *fields, const pg_tz *zone, TimestampTz after)
{
	for (int i = 0; i < STEPS; i++)
	{
		TimestampTz next = fields_next(fields, zone, after);

		if (next == TIME_NEVER)
			return;
		REQUIRE(next > after && IS_VALID_TIMESTAMP(next) && next % USECS_PER_SEC == 0);
		REQUIRE(fields_next(fields, zone, next - 1) == next);
		REQUIRE(fields_next(fields, zone, after + (next - after) / 2) == next);
		after = next;
	}
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	Header header;
	CronFields fields;
	char *expression;

	if (size < sizeof(Header))
		return 0;
	memcpy(&header, data, sizeof(Header));
	expression = pnstrdup((const char *) data + sizeof(Header), size - sizeof(Header));
	if (parse(expression, &fields))
	{
		check_case_is_ignored(expression, &fields);
		check_times(&fields, &header.zone, IS_VALID_TIMESTAMP(header.after) ? header.after : 0);
	}
	shim_reset();
	return 0;
}
