/*
 * event_log.h
 *	  Records events for the destinations that keep history, many at a time.
 */
#ifndef JMSQ_EVENT_LOG_H
#define JMSQ_EVENT_LOG_H

#include "tables/destination.h"
#include "tables/event.h"

/* The events of one call that are not written yet. */
typedef struct EventLog
{
	MemoryContext parent;
	struct EventBatch *batch; /* or NULL */
	bool is_full;			  /* flush it as soon as no page is claimed */
} EventLog;

static inline void
event_log_start(EventLog *log, MemoryContext parent)
{
	*log = (EventLog){.parent = parent};
}

/*
 * These take copies, and do nothing for a destination that keeps no history.  The detail can be
 * NULL.  The first only uses memory, so a page may be claimed; for the second none may be.
 */
extern void event_log_add_row(EventLog *log, const Destination *queue, const MessageRow *row,
							  EventKind kind, const char *detail);
extern void event_log_add(EventLog *log, const Destination *destination, const Message *message,
						  EventKind kind, const char *detail);

/* No page may be claimed. */
extern void event_log_flush(EventLog *log);

/* The events before this time are too old to show. */
extern TimestampTz event_log_horizon(const Destination *destination, TimestampTz now);

/*
 * Makes sure that what a destination does not show now is never shown again.  Call it before the
 * retention grows.  The second does the same for all its events, when it is dropped.
 */
extern void event_log_forget_old(const Destination *destination);
extern void event_log_forget_all(const Destination *destination);

#endif
