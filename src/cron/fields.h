/*
 * fields.h
 *	  Cron expressions that are made of fields.  parser.c reads them, and calendar.c finds times.
 */
#ifndef JMSQ_FIELDS_H
#define JMSQ_FIELDS_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#define CRON_SPACES " \t\n\r\f\v"

#define DAYS_IN_WEEK 7
#define MAX_WEEKS_IN_MONTH 5

typedef enum Field
{
	FIELD_SECOND,
	FIELD_MINUTE,
	FIELD_HOUR,
	FIELD_DAY,
	FIELD_MONTH,
	FIELD_WEEKDAY,
	FIELD_COUNT
} Field;

/* How the days of the week are numbered, and so where a star starts.  jmsq follows crontab. */
typedef enum Dialect
{
	DIALECT_CRONTAB, /* 0 to 7, from Sunday to Sunday */
	DIALECT_SPRING,	 /* the same, but a star is 1 to 7 */
	DIALECT_QUARTZ	 /* 1 to 7, from Sunday to Saturday */
} Dialect;

/* Each uint64 is a set, in which bit n stands for the value n.  Sunday is 0. */
typedef struct CronSets
{
	uint64 values[FIELD_COUNT];
	uint64 days_before_last;				 /* "L" is 0, and "L-3" is 3 */
	uint64 nearest_workdays;				 /* "15W" is 15, and "LW" is 0 */
	uint64 last_weekdays;					 /* "5L" */
	uint64 nth_weekdays[MAX_WEEKS_IN_MONTH]; /* "MON#2" is in the second */
} CronSets;

/* Why a text may well mean something other than it was taken to.  With no message, it cannot. */
typedef struct Ambiguity
{
	const char *message;
	const char *hint;
} Ambiguity;

typedef struct CronFields
{
	CronSets sets;
	bool either_day;	/* a day has to match only one of the two day fields */
	bool is_fixed_time; /* neither the minute nor the hour starts with a star */
	Ambiguity ambiguity;
} CronFields;

static inline bool
fields_set_has(uint64 set, int value)
{
	return ((set >> value) & 1) != 0;
}

/* Also takes "@daily" and its like.  Raises 22023, with the field and the cause. */
extern void fields_parse(const char *expression, CronFields *fields);
extern bool fields_are_equal(const CronFields *a, const CronFields *b);

/* Reads a valid day-of-week field as a dialect does.  False if that one would refuse it. */
extern bool fields_parse_weekdays(const char *text, Dialect dialect, CronSets *sets);

/* In dialect.c.  Takes the texts of a six-field expression, and what crontab makes of it. */
extern Ambiguity fields_compare_dialects(const char *const *texts, const CronFields *fields);

/* Spells the days of the week that the sets have, by their names. */
extern char *fields_spell_weekdays(const CronSets *sets);

/* Does any day of any year match? */
extern bool fields_have_a_day(const CronFields *fields);

/* The first time that is later than "after", or TIME_NEVER. */
extern TimestampTz fields_next(const CronFields *fields, const pg_tz *zone, TimestampTz after);

#endif
