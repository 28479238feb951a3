/*
 * event.h
 *	  The rows that record what became of messages.
 */
#ifndef JMSQ_EVENT_H
#define JMSQ_EVENT_H

#include "tables/message.h"

/* The values are stored. */
typedef enum EventKind
{
	EVENT_NONE = 0,
	EVENT_PUBLISHED = 'p',
	EVENT_UNROUTED = 'n',  /* published, and no subscription got it */
	EVENT_WITHDRAWN = 'w', /* published and since cancelled, so not to be sent again */
	EVENT_ACKNOWLEDGED = 'a',
	EVENT_RELEASED = 'r',
	EVENT_DEAD_LETTERED = 'd',
	EVENT_EXPIRED = 'e',
	EVENT_CANCELLED = 'c',
	EVENT_REPLACED = 'l',
	EVENT_PURGED = 'u',
	EVENT_MOVED = 'm',
	EVENT_CUT = 'x' /* never shown: see event_cut() */
} EventKind;

typedef struct Event
{
	QueueKey log; /* the destination's key */
	TimestampTz at;
	EventKind kind;
	int32 pid;
	text *actor;  /* NULL if the role had been dropped */
	text *detail; /* or NULL */

	/* It has its own body.  Of its delivery only the count is kept, and nothing of its queue. */
	Message message;
} Event;

/* Reads one log in one table of the pair. */
typedef struct EventCursor
{
	Cursor cursor;
	Event event; /* points into the row's buffer */
} EventCursor;

extern const char *event_kind_name(EventKind kind);

extern HeapTuple event_form(Store *store, const Event *event);
extern void event_read(Row *row, Event *event);

/* The events from one time to another, both included. */
extern void event_cursor_open(EventCursor *cursor, Store *store, QueueKey log, TimestampTz first,
							  TimestampTz last, ScanDirection direction, Snapshot snapshot);

/* The events of one message, in no order. */
extern void event_cursor_open_message(EventCursor *cursor, Store *store, QueueKey log, int64 id,
									  Snapshot snapshot);

extern Event *event_cursor_next(EventCursor *cursor);
extern void event_cursor_close(EventCursor *cursor);

/* The other transactions that have uncommitted events from a time on, as a list of OIDs. */
extern List *event_list_writers(QueueKey log, TimestampTz first);

/*
 * Deletes the rows that the snapshot sees and nobody else has, and moves *first on.  Each row that
 * it reads is taken from *budget.  Gives false if that runs out first.
 */
extern bool event_delete(Store *store, QueueKey log, TimestampTz *first, TimestampTz last,
						 Snapshot snapshot, int64 *budget);

/* Finds the first log from *log on that may have events or cuts.  False if there is none. */
extern bool event_next_log(TablePair *tables, QueueKey *log);

/* Makes a log's events before a time void, at a cost that does not depend on their number. */
extern void event_cut(QueueKey log, bool unlogged, TimestampTz time);

/* The time of a log's latest cut, or TIME_PAST. */
extern TimestampTz event_last_cut(TablePair *tables, QueueKey log, Snapshot snapshot);

/* The key under which a log's cuts are stored. */
static inline QueueKey
event_cuts_of(QueueKey log)
{
	return log + 1;
}

#endif
