/*
 * segment.h
 *	  jmsq's shared memory: one segment for the cluster, made on first use.
 */
#ifndef JMSQ_SEGMENT_H
#define JMSQ_SEGMENT_H

#include "datatype/timestamp.h"
#include "storage/lwlock.h"

/*
 * Each module has a function that takes this, and carves out its part of the segment.  It is called
 * once to measure, once to initialize, and then in every process.
 */
typedef struct SegmentLayout
{
	char *start; /* NULL while measuring */
	int tracked_queues;
	bool initialize; /* the memory is zeroed, and not yet shared */
	Size size;		 /* so far */
} SegmentLayout;

extern void *segment_carve(SegmentLayout *layout, Size size);

/* When the library is preloaded, reserves what segment_attach() needs of the main segment. */
extern void segment_initialize(void);

/* Call this before anything else in src/shmem.  After it, nothing there can fail unless it says. */
extern void segment_attach(void);

extern void segment_initialize_lock(LWLock *lock);

/* Nothing earlier than this time has happened since the last start or crash. */
extern TimestampTz segment_created_at(void);

/* The wall clock, except that it never runs backward. */
extern TimestampTz segment_clock(void);

/* The same, but no two calls in the cluster give the same time. */
extern TimestampTz segment_stamp(void);

/* By how many microseconds that clock is ahead.  It stands still until the system's catches up. */
extern int64 segment_clock_lead(void);

/* The wall clock as it would be if nobody had set it since segment_created_at(). */
extern TimestampTz segment_steady_clock(void);

#endif
