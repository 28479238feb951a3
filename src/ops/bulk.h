/*
 * bulk.h
 *	  Purges, moves, redrives or reclaims the messages that a selector matches.
 */
#ifndef JMSQ_BULK_H
#define JMSQ_BULK_H

#include "message/filter.h"

/* The ids of the messages to act on.  The call sorts them. */
typedef struct BulkIds
{
	int64 *ids;
	int count;
} BulkIds;

/* Each gives the number of messages that it changed.  NULL for "only" means any id. */
extern int64 bulk_purge(const char *name, const Filter *filter, BulkIds *only);
extern int64 bulk_move(const char *source, const char *target, const Filter *filter, int64 limit);
extern int64 bulk_redrive(const char *name, const Filter *filter, int64 limit, BulkIds *only);
extern int64 bulk_reclaim(const char *name, const Filter *filter);
extern int64 bulk_retry_now(const char *name, const Filter *filter);

#endif
