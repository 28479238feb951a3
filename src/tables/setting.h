/*
 * setting.h
 *	  The settings of a destination, as one table that storing, changing and listing all follow.
 */
#ifndef JMSQ_SETTING_H
#define JMSQ_SETTING_H

#include "tables/destination.h"

/* In the order of the arguments of jmsq.configure. */
typedef enum SettingId
{
	SETTING_MAX_DELIVERIES,
	SETTING_REDELIVERY_DELAY_MS,
	SETTING_REDELIVERY_MULTIPLIER,
	SETTING_MAX_REDELIVERY_DELAY_MS,
	SETTING_DEAD_LETTER_QUEUE,
	SETTING_EXPIRY_QUEUE,
	SETTING_DEFAULT_TTL_MS,
	SETTING_MAX_LENGTH,
	SETTING_DEDUPE_WINDOW_MS,
	SETTING_REDELIVERY_JITTER,
	SETTING_RETENTION_MS,
	SETTING_LAST_VALUE_PROPERTY,
	SETTING_MAX_IN_FLIGHT,
	SETTING_RATE,
	SETTING_RATE_PERIOD_MS,
	SETTING_TENANT_PROPERTY,
	SETTING_TENANT_MAX_IN_FLIGHT,
	SETTING_TENANT_RATE,
	SETTING_COUNT
} SettingId;

typedef enum SettingType
{
	SETTING_INT32,
	SETTING_INT64,
	SETTING_DURATION, /* an int64 too */
	SETTING_DOUBLE,
	SETTING_STRING
} SettingType;

typedef struct Setting
{
	const char *name;
	SettingType type;
	size_t offset; /* in a Destination */
	int column;
	bool is_for_topics;
} Setting;

extern const Setting setting_table[SETTING_COUNT];

/* A value is a Datum of the setting's SQL type.  Only a string can be NULL. */
extern NullableDatum setting_get(const Destination *destination, SettingId id);
extern void setting_set(Destination *destination, SettingId id, NullableDatum value);
extern bool setting_is_equal(const Destination *a, const Destination *b, SettingId id);

#endif
