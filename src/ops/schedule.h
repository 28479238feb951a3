/*
 * schedule.h
 *	  Makes, pauses, runs and removes schedules.
 */
#ifndef JMSQ_OPS_SCHEDULE_H
#define JMSQ_OPS_SCHEDULE_H

#include "cron/cron.h"
#include "tables/schedule.h"

/*
 * Takes what the user gave, and "cron" compiled with the present as origin.  Gives the next time,
 * or TIME_NEVER if the schedule is paused.
 */
extern TimestampTz schedule_set(Schedule *wanted, const Cron *cron);

/* False if there was none. */
extern bool schedule_remove(const char *name);

/* False if it was so already. */
extern bool schedule_set_paused(const char *name, bool paused);

/* These send its message, as its owner, and give the id.  The first checks the caller's rights. */
extern int64 schedule_run(const char *name);
extern int64 schedule_send(const Schedule *schedule, TimestampTz time);

/* May the current user see it in the view? */
extern bool schedule_is_listed(const Schedule *schedule);

#endif
