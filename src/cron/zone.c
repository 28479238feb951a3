/*
 * zone.c
 *	  From a time zone's name, as a user types it, to the server's rules for it.
 *
 * The server reads a name that it has no file for as a POSIX rule, if there is a number in it.
 * Then "UTC+2" and "+02:00" are two hours west of Greenwich, where nearly everybody means east.
 * Either reading would run somebody's job four hours off, so such names are refused.
 */
#include "postgres.h"

#include "cron/zone.h"

/* Drops the spaces at the ends and beside a slash, and turns "New York" into "New_York". */
static char *
tidy(const char *name)
{
	char *result = palloc(strlen(name) + 1);
	char *end = result;

	while (*name != '\0')
	{
		size_t spaces = strspn(name, CRON_SPACES);

		name += spaces;
		if (spaces == 0)
			*end++ = *name++;
		else if (end > result && end[-1] != '/' && *name != '/' && *name != '\0')
			*end++ = '_';
	}
	*end = '\0';
	return result;
}

/* The server spells a rule in capitals, and a file's name as it is on disk. */
static bool
is_offset(pg_tz *zone)
{
	static const char *const files[] = {"EST5EDT", "CST6CDT", "MST7MDT", "PST8PDT"};
	const char *name = pg_get_timezone_name(zone);
	long offset;

	for (size_t i = 0; i < lengthof(files); i++)
		if (strcmp(name, files[i]) == 0)
			return false;
	return strpbrk(name, "0123456789") != NULL &&
		   strpbrk(name, "abcdefghijklmnopqrstuvwxyz") == NULL &&
		   !(pg_get_timezone_offset(zone, &offset) && offset == 0);
}

pg_tz *
zone_find(const char *name)
{
	const char *tidied = tidy(name);
	pg_tz *zone = pg_tzset(pg_strcasecmp(tidied, "Z") == 0 ? "UTC" : tidied);

	if (zone != NULL && is_offset(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is an offset, whose sign can be read both ways", name),
				errhint("Use a name such as Europe/Berlin. For two hours east of Greenwich all "
						"year, use Etc/GMT-2."));
	if (zone == NULL || *tidied == '\0' || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" is not known", name),
				errhint("Use a name from pg_timezone_names, such as Europe/Berlin or "
						"America/New_York, and not an abbreviation."));
	return zone;
}

Ambiguity
zone_ambiguity(const char *name)
{
	static const struct
	{
		const char *name;
		const char *with_summer;
		const char *without;
	} abbreviations[] = {{"EST", "America/New_York", "America/Panama"},
						 {"MST", "America/Denver", "America/Phoenix"}};
	const char *slash = strrchr(name, '/'); /* as in posix/EST */

	for (size_t i = 0; i < lengthof(abbreviations); i++)
		if (strcmp(slash != NULL ? slash + 1 : name, abbreviations[i].name) == 0)
			return (Ambiguity){
				psprintf("time zone \"%s\" is ambiguous: it is an hour off %s all summer", name,
						 abbreviations[i].with_summer),
				psprintf("Use %s, or %s for no daylight saving.", abbreviations[i].with_summer,
						 abbreviations[i].without)};
	return (Ambiguity){NULL};
}
