/*
 * bulk.h
 *	  Purges, moves, redrives or reclaims the messages that a selector matches.
 */
#ifndef JMSQ_BULK_H
#define JMSQ_BULK_H

#include "message/filter.h"

/* Each gives the number of messages that it changed. */
extern int64 bulk_purge(const char *name, const Filter *filter);
extern int64 bulk_move(const char *source, const char *target, const Filter *filter, int64 limit);
extern int64 bulk_redrive(const char *name, const Filter *filter, int64 limit);
extern int64 bulk_reclaim(const char *name, const Filter *filter);
extern int64 bulk_retry_now(const char *name, const Filter *filter);

#endif
