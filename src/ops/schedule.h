/*
 * schedule.h
 *	  Makes, replaces and removes schedules.
 */
#ifndef JMSQ_OPS_SCHEDULE_H
#define JMSQ_OPS_SCHEDULE_H

#include "cron/cron.h"
#include "tables/schedule.h"

/*
 * Takes what the user gave, and "cron" compiled with the present as origin.  Gives the next time.
 */
extern TimestampTz schedule_set(Schedule *wanted, const Cron *cron);

/* False if there was none. */
extern bool schedule_remove(const char *name);

/* May the current user see it in the view? */
extern bool schedule_is_listed(const Schedule *schedule);

#endif
