/*
 * cron.c
 *	  Cron expressions as arguments, and the SQL function cron_times.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "api/args.h"
#include "api/cron.h"
#include "api/result.h"
#include "session/connection.h"
#include "shmem/segment.h"

#define DEFAULT_COUNT 5
#define MAX_COUNT 1000000

SQL_FUNCTION(jmsq_cron_times);

Cron
arg_cron(FunctionCallInfo fcinfo, int expression, int zone, TimestampTz origin)
{
	const char *zone_name = arg_keyword(fcinfo, zone, "timezone");
	const char *text;
	Ambiguity ambiguity;
	Cron cron;

	arg_require(fcinfo, expression, "cron");
	text = arg_string(fcinfo, expression, "cron", CRON_MAX_BYTES);
	cron = cron_compile(text, zone_name != NULL ? zone_name : "UTC", origin);

	ambiguity = cron_ambiguity(text, pg_get_timezone_name(cron.zone));
	if (ambiguity.message != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", ambiguity.message),
				errhint("%s", ambiguity.hint));
	if (cron_next(&cron, origin) == TIME_NEVER)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cron expression \"%s\" has no time to come in time zone \"%s\"", text,
					   pg_get_timezone_name(cron.zone)),
				errhint("Check whether daylight saving skips what the hour field names."));
	return cron;
}

Datum
jmsq_cron_times(PG_FUNCTION_ARGS)
{
	int32 count = arg_int32(fcinfo, 3, "count", 0, DEFAULT_COUNT);
	TimestampTz time;
	ResultSet result;
	Cron cron;

	connection_begin_read();
	if (count > MAX_COUNT)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("count %d is too large", count),
			errhint("Ask for at most %d times, and go on from the last with after.", MAX_COUNT));
	time = PG_ARGISNULL(2) ? segment_clock() : PG_GETARG_TIMESTAMPTZ(2);
	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("after is infinite"),
				errhint("Give a real time, or NULL for now."));
	cron = arg_cron(fcinfo, 0, 1, time);

	result_begin(&result, fcinfo);
	for (; count > 0 && (time = cron_next(&cron, time)) != TIME_NEVER; count--)
	{
		result_add_time(&result, time);
		result_end_row(&result);
	}
	return (Datum) 0;
}
