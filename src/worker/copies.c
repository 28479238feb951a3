/*
 * copies.c
 *	  Holds back the jobs that a database has from its template, until somebody asks for them.
 *
 * A copy is mostly made for a test or a look at the past, and must not act as a second production.
 * Declaring a job again asks for that one.  Setting jmsq.run_jobs to on for the database asks for
 * all, and CREATE DATABASE does not pass that setting on to the next copy.
 */
#include "postgres.h"

#include "base/compat.h"
#include "tables/handler.h"
#include "tables/job_home.h"
#include "tables/schedule.h"
#include "worker/copies.h"
#include "worker/database_settings.h"

bool
copies_hold_back(int64 key)
{
	return job_home_is_elsewhere(key) && !database_settings_ask_for_jobs();
}

bool
copies_hold_back_any(void)
{
	foreach_ptr (const Handler, handler, handler_read_all())
		if (copies_hold_back(handler->queue))
			return true;
	foreach_ptr (const Schedule, schedule, schedule_list(PG_INT32_MAX))
		if (copies_hold_back(schedule->key))
			return true;
	return false;
}
