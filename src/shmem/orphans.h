/*
 * orphans.h
 *	  Which shared bodies may have lost their last copy.
 */
#ifndef JMSQ_ORPHANS_H
#define JMSQ_ORPHANS_H

#include "shmem/segment.h"

#define MAX_ID_SPANS 16

/* Message ids.  Both ends are included. */
typedef struct IdSpan
{
	int64 first;
	int64 last;
} IdSpan;

#define ALL_IDS ((IdSpan){0, PG_INT64_MAX - 1})

extern void orphans_attach(SegmentLayout *layout);

extern void orphans_note(IdSpan span);

/* Gives the number of this database's spans.  With "take" they are removed. */
extern int orphans_list(IdSpan spans[MAX_ID_SPANS], bool take);

/* Rises whenever some database's span had to be dropped for lack of room. */
extern uint64 orphans_losses(void);

#endif
