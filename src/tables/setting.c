/*
 * setting.c
 *	  The settings of a destination, as one table that storing, changing and listing all follow.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"

#include "store/layout.h"
#include "tables/setting.h"

#define ENTRY(id, field, type, is_for_topics)                                                      \
	[SETTING_##id] = {#field, type, offsetof(Destination, field), DESTINATION_##id, is_for_topics}

const Setting setting_table[SETTING_COUNT] = {
	ENTRY(MAX_DELIVERIES, max_deliveries, SETTING_INT32, false),
	ENTRY(REDELIVERY_DELAY_MS, redelivery_delay_ms, SETTING_DURATION, false),
	ENTRY(REDELIVERY_MULTIPLIER, redelivery_multiplier, SETTING_DOUBLE, false),
	ENTRY(MAX_REDELIVERY_DELAY_MS, max_redelivery_delay_ms, SETTING_DURATION, false),
	ENTRY(DEAD_LETTER_QUEUE, dead_letter_queue, SETTING_STRING, false),
	ENTRY(EXPIRY_QUEUE, expiry_queue, SETTING_STRING, false),
	ENTRY(DEFAULT_TTL_MS, default_ttl_ms, SETTING_DURATION, true),
	ENTRY(MAX_LENGTH, max_length, SETTING_INT64, false),
	ENTRY(DEDUPE_WINDOW_MS, dedupe_window_ms, SETTING_DURATION, true),
	ENTRY(REDELIVERY_JITTER, redelivery_jitter, SETTING_DOUBLE, false),
	ENTRY(RETENTION_MS, retention_ms, SETTING_DURATION, true),
	ENTRY(LAST_VALUE_PROPERTY, last_value_property, SETTING_STRING, false),
	ENTRY(MAX_IN_FLIGHT, max_in_flight, SETTING_INT32, false),
	ENTRY(RATE, rate, SETTING_INT32, false),
	ENTRY(RATE_PERIOD_MS, rate_period_ms, SETTING_DURATION, false),
	ENTRY(TENANT_PROPERTY, tenant_property, SETTING_STRING, false),
	ENTRY(TENANT_MAX_IN_FLIGHT, tenant_max_in_flight, SETTING_INT32, false),
	ENTRY(TENANT_RATE, tenant_rate, SETTING_INT32, false),
};

NullableDatum
setting_get(const Destination *destination, SettingId id)
{
	const void *field = (const char *) destination + setting_table[id].offset;

	switch (setting_table[id].type)
	{
		case SETTING_INT32:
			return (NullableDatum){Int32GetDatum(*(const int32 *) field), false};
		case SETTING_INT64:
		case SETTING_DURATION:
			return (NullableDatum){Int64GetDatum(*(const int64 *) field), false};
		case SETTING_DOUBLE:
			return (NullableDatum){Float8GetDatum(*(const double *) field), false};
		case SETTING_STRING:
			if (*(char *const *) field == NULL)
				return (NullableDatum){(Datum) 0, true};
			return (NullableDatum){CStringGetTextDatum(*(char *const *) field), false};
	}
	pg_unreachable();
}

void
setting_set(Destination *destination, SettingId id, NullableDatum value)
{
	void *field = (char *) destination + setting_table[id].offset;

	switch (setting_table[id].type)
	{
		case SETTING_INT32:
			*(int32 *) field = DatumGetInt32(value.value);
			break;
		case SETTING_INT64:
		case SETTING_DURATION:
			*(int64 *) field = DatumGetInt64(value.value);
			break;
		case SETTING_DOUBLE:
			*(double *) field = DatumGetFloat8(value.value);
			break;
		case SETTING_STRING:
			*(char **) field = value.isnull ? NULL : TextDatumGetCString(value.value);
			break;
	}
}

bool
setting_is_equal(const Destination *a, const Destination *b, SettingId id)
{
	NullableDatum first = setting_get(a, id);
	NullableDatum second = setting_get(b, id);

	if (first.isnull || second.isnull)
		return first.isnull == second.isnull;
	if (setting_table[id].type == SETTING_STRING)
		return datumIsEqual(first.value, second.value, false, -1);
	if (setting_table[id].type == SETTING_INT32)
		return DatumGetInt32(first.value) == DatumGetInt32(second.value);
	return datumIsEqual(first.value, second.value, FLOAT8PASSBYVAL, sizeof(int64));
}
