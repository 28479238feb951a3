/*
 * ownership.h
 *	  What becomes of subscriptions, schedules and handlers when roles come and go.
 */
#ifndef JMSQ_OWNERSHIP_H
#define JMSQ_OWNERSHIP_H

#include "tables/owner.h"

/* Durable subscriptions, schedules and handlers, as pointers to Owned. */
extern List *ownership_list(void);

/* Gives a role all that a missing one had, grants too.  Gives how many things that was. */
extern int64 ownership_adopt(const char *missing_role, const char *role);

/* For DROP OWNED.  Raises 2BP01 if the role owns any. */
extern void ownership_check_drop(Oid role);

/* For REASSIGN OWNED.  Raises 42501 if the heir would gain rights that the user cannot grant. */
extern void ownership_reassign(Oid role, Oid heir);

/* For the update from release 1.1, which stored neither anchors nor reaches. */
extern void ownership_record_all(void);

#endif
