/*
 * reach.h
 *	  Which topics a subscription may collect from.
 */
#ifndef JMSQ_REACH_H
#define JMSQ_REACH_H

#include "tables/destination.h"

/* Raises 42501 unless the current user may receive some topic that a pattern can match. */
extern void reach_require_any(const char *pattern, const char *subscription);

/* Call this before reach_of_role(), and before any brief lock.  It waits for open revokes. */
extern void reach_prepare(Oid role);

/* The reach that a role gives its durable subscription to a topic or pattern. */
extern char *reach_of_role(Oid role, const char *topic);

/* A durable subscription's, even if none is stored. */
extern const char *reach_of(const Destination *subscription);

/* These give a reach with more patterns; and without one, or all that overlap it. */
extern char *reach_join(const char *reach, const char *patterns);
extern char *reach_without(const char *reach, const char *pattern, bool overlapping);

/* Whether or not its own pattern matches the topic. */
extern bool reach_covers(const Destination *subscription, const char *topic);

/* Can it collect nothing at all? */
extern bool reach_is_empty(const Destination *subscription);

#endif
