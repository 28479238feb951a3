/*
 * write_failure.h
 *	  The table that the server last failed to add rows to, as when its disk is full.
 */
#ifndef JMSQ_WRITE_FAILURE_H
#define JMSQ_WRITE_FAILURE_H

#include "utils/relcache.h"

#include "shmem/segment.h"

extern void write_failure_attach(SegmentLayout *layout);

/* An error context callback, whose argument is the Relation. */
extern void write_failure_note(void *table);

/* Rows have been added to the table. */
extern void write_failure_clear(Relation table);

/* Gives this database's table, or InvalidOid, and sets the time of the failure. */
extern Oid write_failure_read(TimestampTz *failed_at);

#endif
