/*
 * scheduling.c
 *	  The SQL functions for schedules and cron expressions, and those behind their views.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/duration.h"
#include "base/name.h"
#include "base/settings.h"
#include "cron/cron.h"
#include "ops/schedule.h"
#include "ops/send.h"
#include "session/connection.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "shmem/segment.h"
#include "worker/copies.h"
#include "worker/failure.h"

#define MAX_SCHEDULE_NAME_BYTES 255
#define DEFAULT_CRON_TIMES 5
#define MAX_CRON_TIMES 1000000

enum
{
	ARG_NAME,
	ARG_CRON,
	ARG_DESTINATION,
	ARG_BODY,
	ARG_TIMEZONE,
	ARG_MISSED,
	ARG_PRIORITY,
	ARG_TTL_MS,
	ARG_PROPERTIES,
	ARG_TYPE,
	ARG_GROUP_ID
};

SQL_FUNCTION(jmsq_schedule);
SQL_FUNCTION(jmsq_unschedule);
SQL_FUNCTION(jmsq_pause_schedule);
SQL_FUNCTION(jmsq_resume_schedule);
SQL_FUNCTION(jmsq_run_schedule);
SQL_FUNCTION(jmsq_schedules);
SQL_FUNCTION(jmsq_schedule_states);
SQL_FUNCTION(jmsq_cron_times);

/* A restore into another encoding can bring a name that would not be allowed now. */
static bool
is_known(const char *name)
{
	foreach_ptr (const Schedule, schedule, schedule_list(PG_INT32_MAX))
		if (strcmp(schedule->name, name) == 0)
			return true;
	return false;
}

/* Starts a call that changes the schedule in its first argument, and gives that name. */
static char *
begin_change(FunctionCallInfo fcinfo, const char *function)
{
	char *name;

	connection_begin_write(function);
	transaction_confirm_durably();
	name = arg_required_string(fcinfo, ARG_NAME, "name");
	if (strlen(name) > MAX_SCHEDULE_NAME_BYTES && is_known(name))
		return name;
	return arg_string(fcinfo, ARG_NAME, "name", MAX_SCHEDULE_NAME_BYTES);
}

/* "nightly " beside "nightly" would run one job twice, and nobody would see why. */
static void
check_name(const char *name)
{
	int length = (int) strlen(name);

	if ((length == 0 || name_has_outer_space(name) || name_find_control(name, length) >= 0) &&
		!is_known(name))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("schedule name \"%s\" is not valid", name),
				errhint("Use a name that is not empty, has no control character, and has no space "
						"at either end."));
	name_check_visible(name);
}

/* Takes the numbers of the two arguments.  The expression has a time after the origin. */
static Cron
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

static Missed
read_missed(FunctionCallInfo fcinfo)
{
	const char *word = arg_keyword(fcinfo, ARG_MISSED, "missed");

	if (word == NULL || pg_strcasecmp(word, "latest") == 0)
		return MISSED_LATEST;
	if (pg_strcasecmp(word, "all") == 0)
		return MISSED_ALL;
	if (pg_strcasecmp(word, "none") == 0)
		return MISSED_NONE;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("missed \"%s\" is not known", word), errhint("Use latest, all or none."));
}

/* The caller's settings apply, and any code that the body's type needs runs now, as the caller. */
static void
read_message(FunctionCallInfo fcinfo, Schedule *schedule)
{
	Message *message = &schedule->message;
	BodyConverter converter;

	schedule->ttl_ms =
		arg_duration(fcinfo, ARG_TTL_MS, "ttl_ms", 0,
					 settings.default_ttl_ms != 0 ? settings.default_ttl_ms : TTL_DEFAULT);
	message->position.rank =
		arg_rank(fcinfo, ARG_PRIORITY, MAX_PRIORITY - settings.default_priority);
	message->properties = arg_properties(fcinfo, ARG_PROPERTIES);
	message->type = arg_text(fcinfo, ARG_TYPE, "type", MAX_HEADER_BYTES);
	message->group_id = arg_key(fcinfo, ARG_GROUP_ID, "group_id");
	body_prepare(&converter, arg_type(fcinfo, ARG_BODY), NULL);
	body_convert(&converter, fcinfo->args[ARG_BODY], message);
}

Datum
jmsq_schedule(PG_FUNCTION_ARGS)
{
	Schedule schedule = {.name = begin_change(fcinfo, "jmsq.schedule()")};
	TimestampTz now = segment_clock();
	TimestampTz next_at;
	Cron cron;

	check_name(schedule.name);

	/* JMS_jmsq_scheduled_at is in whole milliseconds. */
	cron = arg_cron(fcinfo, ARG_CRON, ARG_TIMEZONE, now - now % USECS_PER_MSEC);
	schedule.cron = arg_required_string(fcinfo, ARG_CRON, "cron");
	schedule.timezone = pstrdup(pg_get_timezone_name(cron.zone));
	schedule.destination = arg_name(fcinfo, ARG_DESTINATION, "destination");
	schedule.missed = read_missed(fcinfo);
	read_message(fcinfo, &schedule);
	next_at = schedule_set(&schedule, &cron);
	if (next_at == TIME_NEVER)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(next_at);
}

Datum
jmsq_unschedule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(schedule_remove(begin_change(fcinfo, "jmsq.unschedule()")));
}

Datum
jmsq_pause_schedule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(schedule_set_paused(begin_change(fcinfo, "jmsq.pause_schedule()"), true));
}

Datum
jmsq_resume_schedule(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(schedule_set_paused(begin_change(fcinfo, "jmsq.resume_schedule()"), false));
}

Datum
jmsq_run_schedule(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(schedule_run(begin_change(fcinfo, "jmsq.run_schedule()")));
}

/*
 * jmsq's own refusals, and errors of rights, locks and resources, quote no message.  Others can, as
 * from an expression in an index on the messages.
 */
static const char *
shown_error(const Schedule *schedule)
{
	static const char *const plain_classes[] = {"JQ", "40", "42", "53", "54", "55"};
	const char *error = schedule->last_error;

	if (error == NULL || (rights_on(GetUserId(), schedule->destination) & RIGHT_BROWSE))
		return error;
	for (size_t i = 0; i < lengthof(plain_classes); i++)
		if (strncmp(error, plain_classes[i], 2) == 0)
			return error;
	return failure_conceal(error);
}

Datum
jmsq_schedules(PG_FUNCTION_ARGS)
{
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Schedule, schedule, schedule_list(PG_INT32_MAX))
	{
		if (!schedule_is_listed(schedule))
			continue;
		result_add_string(&result, schedule->name);
		result_add_string(&result, schedule->cron);
		result_add_string(&result, schedule->timezone);
		result_add_string(&result, schedule->destination);
		result_add_string(&result, GetUserNameFromId(schedule->owner, true));
		result_add_time(&result, schedule->next_at);
		result_add_if(&result, TimestampTzGetDatum(schedule->last_at),
					  schedule->last_at != TIME_PAST);
		result_add_string(&result, shown_error(schedule));
		result_end_row(&result);
	}
	return (Datum) 0;
}

static const char *
state_of_schedule(const Schedule *schedule)
{
	if (schedule_is_paused(schedule))
		return "paused";
	return copies_hold_back(schedule->key) ? "copied" : "active";
}

Datum
jmsq_schedule_states(PG_FUNCTION_ARGS)
{
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Schedule, schedule, schedule_list(PG_INT32_MAX))
	{
		Ambiguity ambiguity;

		if (!schedule_is_listed(schedule))
			continue;
		ambiguity = cron_ambiguity(schedule->cron, schedule->timezone);
		result_add_string(&result, schedule->name);
		result_add_string(&result, state_of_schedule(schedule));
		result_add_string(&result, ambiguity.message);
		result_add_string(&result, ambiguity.hint);
		result_end_row(&result);
	}
	return (Datum) 0;
}

Datum
jmsq_cron_times(PG_FUNCTION_ARGS)
{
	int32 count = arg_int32(fcinfo, 3, "count", 0, DEFAULT_CRON_TIMES);
	TimestampTz time;
	ResultSet result;
	Cron cron;

	connection_begin_read();
	if (count > MAX_CRON_TIMES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("count %d is too large", count),
				errhint("Ask for at most %d times, and go on from the last with after.",
						MAX_CRON_TIMES));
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
