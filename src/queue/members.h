/*
 * members.h
 *	  Counts the barriers' members that one call stores and deletes.
 */
#ifndef JMSQ_MEMBERS_H
#define JMSQ_MEMBERS_H

#include "utils/hsearch.h"

#include "tables/tally.h"

/* What has yet to be written.  It starts with "changes" NULL. */
typedef struct Members
{
	MemoryContext context;
	HTAB *changes;
} Members;

/* Adds to a barrier's counts. */
extern void members_count(Members *members, BarrierId barrier, MemberCounts change);

/* A member's row is inserted (1) or deleted (-1).  How a deleted one ended is counted apart. */
extern void members_count_row(Members *members, BarrierId barrier, bool unlogged, int rows);

/* Is it time to flush, before the call's end? */
extern bool members_are_many(const Members *members);

/* No page is claimed. */
extern void members_flush(Members *members);

#endif
