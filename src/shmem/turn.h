/*
 * turn.h
 *	  Whose turn it was last: among the tenants of a queue, and among the queues of a wait.
 */
#ifndef JMSQ_TURN_H
#define JMSQ_TURN_H

#include "base/position.h"
#include "shmem/segment.h"

extern void turn_attach(SegmentLayout *layout);

/*
 * Gives TENANT_UNTAGGED, which is before all tenants, if none has been served.  The tag stands for
 * the selector.
 */
extern TenantKey turn_last_tenant(QueueId id, int64 tag, int rank);
extern void turn_note_tenant(QueueId id, int64 tag, int rank, TenantKey tenant);

/* Higher for a queue that jmsq.wait has named more lately. */
extern int64 turn_last_named(QueueId id);
extern void turn_note_named(QueueId id);

#endif
