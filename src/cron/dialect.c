/*
 * dialect.c
 *	  Finds the expressions that other schedulers would read in another way.
 *
 * Five fields are crontab's.  Six may have been written for Spring, for Quartz, or for a crontab
 * with seconds, and nothing in the text says which.  They disagree on three things:
 *
 *								crontab			Spring			Quartz
 *		both day fields given	either matches	both match		refused: one must be "?"
 *		the day 1				Monday			Monday			Sunday
 *		a star with a step		from Sunday		from Monday		from Sunday
 */
#include "postgres.h"

#include "cron/fields.h"

#define ALL_DAYS UINT64CONST(0xFFFFFFFE)
#define ALL_WEEKDAYS UINT64CONST(0x7F)

static const char *const day_names[DAYS_IN_WEEK] = {"SUN", "MON", "TUE", "WED",
													"THU", "FRI", "SAT"};

static char *
append(const char *list, const char *item, const char *suffix)
{
	return psprintf("%s%s%s%s", list, *list != '\0' ? "," : "", item, suffix);
}

static char *
append_each(char *list, uint64 set, const char *suffix)
{
	for (int day = 0; day < DAYS_IN_WEEK; day++)
		if (fields_set_has(set, day))
			list = append(list, day_names[day], suffix);
	return list;
}

/* More than three days in a row make a range.  Sunday comes last unless it starts one. */
static char *
spell_plain_days(uint64 set)
{
	int start = (set & 0xF) == 0xF ? 0 : 1;
	char *list = "";

	for (int day = start; day < start + DAYS_IN_WEEK; day++)
	{
		int last = day;

		if (!fields_set_has(set, day % DAYS_IN_WEEK))
			continue;
		while (last + 1 < start + DAYS_IN_WEEK && fields_set_has(set, (last + 1) % DAYS_IN_WEEK))
			last++;
		list = append(list, day_names[day % DAYS_IN_WEEK],
					  last - day < 3 ? "" : psprintf("-%s", day_names[last % DAYS_IN_WEEK]));
		if (last - day >= 3)
			day = last;
	}
	return list;
}

char *
fields_spell_weekdays(const CronSets *sets)
{
	char *list = spell_plain_days(sets->values[FIELD_WEEKDAY]);

	for (int week = 0; week < MAX_WEEKS_IN_MONTH; week++)
		list = append_each(list, sets->nth_weekdays[week], psprintf("#%d", week + 1));
	return append_each(list, sets->last_weekdays, "L");
}

static char *
with_days(const char *const *texts, const char *day, const char *weekday)
{
	return psprintf("%s %s %s %s %s %s", texts[FIELD_SECOND], texts[FIELD_MINUTE],
					texts[FIELD_HOUR], day, texts[FIELD_MONTH], weekday);
}

static char *
whole(const char *const *texts)
{
	return with_days(texts, texts[FIELD_DAY], texts[FIELD_WEEKDAY]);
}

static Ambiguity
compare_weekdays(const char *const *texts, const CronSets *sets, Dialect dialect)
{
	const char *other = dialect == DIALECT_QUARTZ ? "Quartz" : "Spring";
	const char *ours = fields_spell_weekdays(sets);
	const char *theirs;
	const char *join;
	CronSets their_sets;

	if (!fields_parse_weekdays(texts[FIELD_WEEKDAY], dialect, &their_sets))
		return (Ambiguity){0};
	theirs = fields_spell_weekdays(&their_sets);
	if (strcmp(ours, theirs) == 0)
		return (Ambiguity){0};

	/* A star that gives way to names must not turn "both" into "either". */
	join = strchr("*?", texts[FIELD_DAY][0]) == NULL ? "+" : "";
	return (Ambiguity){
		psprintf("cron expression \"%s\" is ambiguous: its days of the week are %s to %s, and %s "
				 "to crontab",
				 whole(texts), theirs, other, ours),
		psprintf("Name the days: write \"%s\" as %s has it, or \"%s\" as crontab has it.",
				 with_days(texts, texts[FIELD_DAY], psprintf("%s%s", join, theirs)), other,
				 with_days(texts, texts[FIELD_DAY], psprintf("%s%s", join, ours)))};
}

static bool
has_only_plain_days(const CronSets *sets)
{
	CronSets plain = {0};

	memcpy(plain.values, sets->values, sizeof(plain.values));
	return memcmp(&plain, sets, sizeof(CronSets)) == 0;
}

/* The usual reason to give both fields is a day such as the second Tuesday. */
static char *
spell_both(const char *const *texts, const CronSets *sets)
{
	for (int week = 0; has_only_plain_days(sets) && week < MAX_WEEKS_IN_MONTH; week++)
		if (sets->values[FIELD_DAY] == ((ALL_WEEKDAYS << (1 + week * DAYS_IN_WEEK)) & ALL_DAYS))
			return with_days(
				texts, "*",
				append_each("", sets->values[FIELD_WEEKDAY], psprintf("#%d", week + 1)));
	return with_days(texts, texts[FIELD_DAY], psprintf("+%s", texts[FIELD_WEEKDAY]));
}

static char *
spell_either(const char *const *texts, const CronSets *sets)
{
	if (sets->values[FIELD_SECOND] == 1)
		return psprintf("\"%s\"", strchr(whole(texts), ' ') + 1);
	return psprintf("two schedules, \"%s\" and \"%s\"", with_days(texts, texts[FIELD_DAY], "*"),
					with_days(texts, "*", texts[FIELD_WEEKDAY]));
}

Ambiguity
fields_compare_dialects(const char *const *texts, const CronFields *fields)
{
	const CronSets *sets = &fields->sets;
	Ambiguity ambiguity = {0};

	if (fields->either_day &&
		(sets->values[FIELD_DAY] != ALL_DAYS || sets->values[FIELD_WEEKDAY] != ALL_WEEKDAYS))
		return (Ambiguity){
			psprintf("cron expression \"%s\" is ambiguous: Spring wants a day to match both day "
					 "fields, and crontab either",
					 whole(texts)),
			psprintf("For both, write \"%s\". For either, write %s.", spell_both(texts, sets),
					 spell_either(texts, sets))};

	/* None of them has the "+". */
	if (texts[FIELD_WEEKDAY][0] == '+')
		return ambiguity;
	if (strcmp(texts[FIELD_DAY], "?") == 0)
		ambiguity = compare_weekdays(texts, sets, DIALECT_QUARTZ);
	return ambiguity.message != NULL ? ambiguity : compare_weekdays(texts, sets, DIALECT_SPRING);
}
