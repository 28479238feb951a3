/*
 * cron.h
 *	  Unpacks a cron expression and its time zone.
 */
#ifndef JMSQ_API_CRON_H
#define JMSQ_API_CRON_H

#include "fmgr.h"

#include "cron/cron.h"

/* Takes the numbers of the two arguments.  The expression has a time after the origin. */
extern Cron arg_cron(FunctionCallInfo fcinfo, int expression, int zone, TimestampTz origin);

#endif
