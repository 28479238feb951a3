/*
 * shared_bodies.h
 *	  When a published body is stored once for all its copies, and when it goes.
 */
#ifndef JMSQ_SHARED_BODIES_H
#define JMSQ_SHARED_BODIES_H

#include "shmem/orphans.h"
#include "tables/message.h"

/* If that pays, stores the body of a message that is about to get so many logged copies. */
extern void bodies_share(TablePair *tables, Message *message, int copies);

/*
 * Deletes the bodies in a span that have no copy, and looks at about *budget of them.  Gives the id
 * to go on with.  Restored ones are spared unless the span "was_noted".
 */
extern int64 bodies_delete_orphans(IdSpan span, bool was_noted, int64 *budget);

#endif
