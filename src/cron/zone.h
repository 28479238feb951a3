/*
 * zone.h
 *	  From a time zone's name, as a user types it, to the server's rules for it.
 */
#ifndef JMSQ_ZONE_H
#define JMSQ_ZONE_H

#include "cron/fields.h"

/* Raises 22023.  All spellings of a name give the same pointer, which stays good. */
extern pg_tz *zone_find(const char *name);

/* Is it one that keeps winter time all year, though the places that go by its name do not? */
extern Ambiguity zone_ambiguity(const char *name);

#endif
