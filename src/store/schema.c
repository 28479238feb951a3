/*
 * schema.c
 *	  Which tables jmsq has.  Their definitions are in sql/tables.
 */
#include "postgres.h"

#include "store/schema.h"

const char *const table_names[STORE_COUNT][2] = {
	[STORE_MESSAGE] = {"stored_message", "stored_message_unlogged"},
	[STORE_DESTINATION] = {"destination", "destination_unlogged"},
	[STORE_CREATOR] = {"creator", "creator_unlogged"},
	[STORE_ATTACHMENT] = {NULL, "attachment"},
	[STORE_DEDUPE] = {"dedupe", "dedupe_unlogged"},
	[STORE_PERMISSION] = {"permission", NULL},
	[STORE_SCHEDULE] = {"stored_schedule", NULL},
	[STORE_HANDLER] = {"handler", NULL},
	[STORE_JOB_HOME] = {"job_home", NULL},
	[STORE_BODY] = {"stored_body", NULL},
	[STORE_EVENT] = {"event", "event_unlogged"},
	[STORE_TENANT_LIMIT] = {"tenant_limit", "tenant_limit_unlogged"},
	[STORE_RATE_WINDOW] = {"rate_window", "rate_window_unlogged"},
	[STORE_RETIRED_VALUE] = {"retired_value", "retired_value_unlogged"},
	[STORE_BARRIER] = {"stored_barrier", NULL},
	[STORE_FOLLOW_UP] = {"follow_up", NULL},
	[STORE_TALLY] = {"tally", "tally_unlogged"},
};

bool
schema_is_for_jobs(const char *name)
{
	return strcmp(name, table_names[STORE_SCHEDULE][false]) == 0 ||
		   strcmp(name, table_names[STORE_HANDLER][false]) == 0;
}

bool
schema_awaits_restore(const char *name)
{
	static const StoreId awaiting[] = {STORE_RETIRED_VALUE, STORE_BARRIER, STORE_FOLLOW_UP,
									   STORE_TALLY};

	for (size_t i = 0; i < lengthof(awaiting); i++)
		if (strcmp(name, table_names[awaiting[i]][false]) == 0)
			return true;
	return schema_is_for_jobs(name);
}
