/*
 * configuring.c
 *	  The SQL functions that change and list a destination's settings.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "base/mistake.h"
#include "base/name.h"
#include "destination/configure.h"
#include "destination/resolve.h"
#include "engine/take.h"
#include "message/properties.h"
#include "session/connection.h"
#include "session/rights.h"

SQL_FUNCTION(jmsq_configure);
SQL_FUNCTION(jmsq_configure_tenant);
SQL_FUNCTION(jmsq_pause_tenant);
SQL_FUNCTION(jmsq_resume_tenant);
SQL_FUNCTION(jmsq_tenant_settings);
SQL_FUNCTION(jmsq_pause);
SQL_FUNCTION(jmsq_resume);
SQL_FUNCTION(jmsq_settings);

static NullableDatum
arg_setting(FunctionCallInfo fcinfo, int number, const Setting *setting)
{
	NullableDatum value = fcinfo->args[number];

	if (setting->type == SETTING_INT32)
		arg_int32(fcinfo, number, setting->name, 0, 0);
	else if (setting->type == SETTING_INT64)
		arg_int64(fcinfo, number, setting->name, 0, 0);
	else if (setting->type == SETTING_DURATION)
		arg_duration(fcinfo, number, setting->name, 0, 0);
	else if (setting->type == SETTING_STRING)
		value.isnull = VARSIZE_ANY_EXHDR(PG_GETARG_TEXT_PP(number)) == 0;
	return value;
}

static void
check_fraction(const char *name, double value, double least, double most, const char *hint)
{
	if (!isfinite(value) || value < least || value > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s %g is out of range", name, value), errhint("%s", hint));
}

/* A property can have each of these names, and no sender means to give it one. */
static void
warn_of_property_name(const char *setting, const char *name)
{
	const char *remedy = NULL;

	if (name_has_outer_space(name))
		remedy = "Trim it.";
	else if (name_invisible_edge(name) != 0)
		remedy = NAME_HINT_INVISIBLE;
	else if (name[0] == '`')
		remedy = "Leave the backticks out; only selectors need them.";
	else if (pg_strcasecmp(name, "JMSXGroupID") == 0)
		remedy = "Use JMSXGroupID; letter case counts.";
	if (remedy != NULL)
		mistake_warn(psprintf("%s \"%s\" is taken exactly as it is written", setting, name),
					 remedy);
}

/* No message could have a property of any other name. */
static void
check_property_name(const char *setting, const char *name)
{
	if (name == NULL || strcmp(name, "JMSXGroupID") == 0)
		return;
	if (strlen(name) > MAX_PROPERTY_NAME_BYTES ||
		selector_is_reserved(property_cstring(name).string) ||
		name_find_control(name, (int) strlen(name)) >= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is not a name that a property can have", setting),
				errhint("Use 1 to %d bytes with no control character. Of the headers, only "
						"JMSXGroupID will do.",
						MAX_PROPERTY_NAME_BYTES));
	warn_of_property_name(setting, name);
}

Datum
jmsq_configure(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.configure()", "destination");
	Configuration configuration = {.values.redelivery_multiplier = 1};
	Destination *values = &configuration.values;
	Destination *destination;

	for (SettingId id = 0; id < SETTING_COUNT; id++)
	{
		int number = (int) id + 1;

		configuration.is_given[id] = !PG_ARGISNULL(number);
		if (configuration.is_given[id])
			setting_set(values, id, arg_setting(fcinfo, number, &setting_table[id]));
	}
	check_fraction("redelivery_multiplier", values->redelivery_multiplier, 1, HUGE_VAL,
				   "Use 1 for a fixed delay, or more for a growing one.");
	check_fraction("redelivery_jitter", values->redelivery_jitter, 0, 1,
				   "Use 0 to 1; 0.2 spreads each delay over 20% either way.");
	check_property_name("last_value_property", values->last_value_property);
	check_property_name("tenant_property", values->tenant_property);
	if (values->rate_period_ms == 0)
		values->rate_period_ms = DEFAULT_RATE_PERIOD_MS;

	destination = configure_destination(name, &configuration);
	if (destination != NULL && destination->kind != KIND_TOPIC)
		take_prepare(destination);
	PG_RETURN_VOID();
}

static text *
arg_tenant(FunctionCallInfo fcinfo)
{
	return arg_text(fcinfo, 1, "tenant", MAX_PROPERTIES_BYTES);
}

Datum
jmsq_configure_tenant(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.configure_tenant()", "destination");
	int32 max_in_flight = arg_int32(fcinfo, 2, "max_in_flight", 0, LIMIT_OF_QUEUE);
	int32 rate = arg_int32(fcinfo, 3, "rate", 0, LIMIT_OF_QUEUE);

	PG_RETURN_BOOL(configure_tenant(name, arg_tenant(fcinfo), max_in_flight, rate));
}

Datum
jmsq_pause_tenant(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.pause_tenant()", "destination");

	PG_RETURN_BOOL(configure_tenant_paused(name, arg_tenant(fcinfo), true));
}

Datum
jmsq_resume_tenant(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.resume_tenant()", "destination");

	PG_RETURN_BOOL(configure_tenant_paused(name, arg_tenant(fcinfo), false));
}

static void
add_tenant_settings(ResultSet *result, const Destination *queue)
{
	foreach_ptr (const TenantLimit, limit, tenant_limit_list(queue))
	{
		result_add_string(result, queue->name);
		result_add_if(result, PointerGetDatum(limit->name), limit->name != NULL);
		result_add_if(result, Int32GetDatum(limit->max_in_flight),
					  limit->max_in_flight != LIMIT_OF_QUEUE);
		result_add_if(result, Int32GetDatum(limit->rate), limit->rate != LIMIT_OF_QUEUE);
		result_add(result, BoolGetDatum(limit->paused));
		result_end_row(result);
	}
}

/* A tenant's name is a message's property, so a right to send or to monitor does not show it. */
Datum
jmsq_tenant_settings(PG_FUNCTION_ARGS)
{
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Destination, queue, destination_read_all())
		if (resolve_is_listed(queue, false) &&
			(rights_on(GetUserId(), queue->name) & (RIGHT_BROWSE | RIGHT_MANAGE)) != 0)
			add_tenant_settings(&result, queue);
	return (Datum) 0;
}

Datum
jmsq_pause(PG_FUNCTION_ARGS)
{
	configure_paused(arg_begin_managing(fcinfo, "jmsq.pause()", "destination"), true);
	PG_RETURN_VOID();
}

Datum
jmsq_resume(PG_FUNCTION_ARGS)
{
	configure_paused(arg_begin_managing(fcinfo, "jmsq.resume()", "destination"), false);
	PG_RETURN_VOID();
}

static void
add_value(ResultSet *result, SettingType type, NullableDatum value)
{
	if (type == SETTING_STRING)
		result_add_if(result, value.value, !value.isnull);
	else
		result_add_string(result,
						  DatumGetCString(DirectFunctionCall1(type == SETTING_INT32	   ? int4out
															  : type == SETTING_DOUBLE ? float8out
																					   : int8out,
															  value.value)));
}

Datum
jmsq_settings(PG_FUNCTION_ARGS)
{
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (Destination, destination, destination_read_all())
	{
		if (!resolve_is_listed(destination, false))
			continue;
		destination_spell_out_defaults(destination);
		for (SettingId id = 0; id < SETTING_COUNT; id++)
		{
			result_add_string(&result, destination->name);
			result_add_string(&result, setting_table[id].name);
			add_value(&result, setting_table[id].type, setting_get(destination, id));
			result_end_row(&result);
		}
	}
	return (Datum) 0;
}
