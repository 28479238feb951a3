/*
 * nearest.h
 *	  Suggests the names that somebody may have meant.
 */
#ifndef JMSQ_NEAREST_H
#define JMSQ_NEAREST_H

#include "tables/destination.h"

/*
 * As resolve_queue(), but an unknown name is an error whose hint has the nearest names that the
 * current user may see.  Gives NULL for a dead-letter queue that has not been needed yet.
 */
extern Destination *nearest_resolve_queue(const char *name, int any_of);

#endif
