/*
 * event_log.c
 *	  Records events for the destinations that keep history, many at a time.
 *
 * An event is inserted by the transaction that it records, and shares no row with another.  It is
 * noted while the message's page is claimed, and written afterwards, so other consumers do not wait
 * for it.  A deleted message's toasted values and shared body last until the commit.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/duration.h"
#include "queue/enqueue.h"
#include "queue/event_log.h"
#include "session/rights.h"
#include "shmem/segment.h"

#define BATCH_EVENTS 128
#define BATCH_BYTES (256 * 1024)

typedef struct EventBatch
{
	MemoryContext context; /* holds the batch and all that it points to */
	TablePair tables;
	Size bytes;
	int count;

	/* By "unlogged": the events that have yet to be made into tuples, and the tuples. */
	List *events[2];
	List *tuples[2];
} EventBatch;

/* Switches to the batch's context, and gives the one that was current. */
static MemoryContext
enter_batch(EventLog *log)
{
	MemoryContext caller = CurrentMemoryContext;

	if (log->batch == NULL)
	{
		MemoryContextSwitchTo(
			AllocSetContextCreate(log->parent, "jmsq events", ALLOCSET_DEFAULT_SIZES));
		log->batch = palloc(sizeof(EventBatch));
		*log->batch = (EventBatch){.context = CurrentMemoryContext,
								   .tables = table_pair_open(STORE_EVENT, RowExclusiveLock)};
	}
	MemoryContextSwitchTo(log->batch->context);
	return caller;
}

static void
count_event(EventLog *log, Size bytes)
{
	EventBatch *batch = log->batch;

	batch->bytes += bytes;
	log->is_full = ++batch->count >= BATCH_EVENTS || batch->bytes >= BATCH_BYTES;
}

static Event
make_event(const Destination *destination, EventKind kind, const char *detail)
{
	return (Event){.log = destination->id.key,
				   .at = segment_stamp(),
				   .kind = kind,
				   .pid = MyProcPid,
				   .detail = detail == NULL ? NULL : cstring_to_text(detail)};
}

/* Gives the tuple's size. */
static Size
add_tuple(EventBatch *batch, bool unlogged, Event *event)
{
	Store *store = table_pair_get(&batch->tables, unlogged);
	HeapTuple tuple;

	message_fetch_body(&event->message);
	event->actor = rights_user_name();
	tuple = event_form(store, event);
	batch->tuples[unlogged] = lappend(batch->tuples[unlogged], tuple);
	return tuple->t_len;
}

void
event_log_add_row(EventLog *log, const Destination *queue, const MessageRow *row, EventKind kind,
				  const char *detail)
{
	MemoryContext caller;
	MessageRow kept;
	Row copy;
	Event *event;
	List **events;

	if (queue->retention_ms == 0 || kind == EVENT_NONE)
		return;
	caller = enter_batch(log);
	kept = *row;
	copy = *row->row;
	heap_copytuple_with_tuple(&row->row->tuple, &copy.tuple);
	kept.row = &copy;

	event = palloc(sizeof(Event));
	*event = make_event(queue, kind, detail);
	message_read(&kept, &event->message);
	events = &log->batch->events[enqueue_is_unlogged(queue, &event->message)];
	*events = lappend(*events, event);

	/* A shared body can be of any size. */
	count_event(log, event->message.shares_body ? BATCH_BYTES : copy.tuple.t_len);
	MemoryContextSwitchTo(caller);
}

void
event_log_add(EventLog *log, const Destination *destination, const Message *message, EventKind kind,
			  const char *detail)
{
	MemoryContext caller;
	Event event;

	if (destination->retention_ms == 0)
		return;
	caller = enter_batch(log);
	event = make_event(destination, kind, detail);
	event.message = *message;
	count_event(log, add_tuple(log->batch, enqueue_is_unlogged(destination, message), &event));
	MemoryContextSwitchTo(caller);
	if (log->is_full)
		event_log_flush(log);
}

static void
write_table(EventBatch *batch, bool unlogged)
{
	HeapTuple tuples[BATCH_EVENTS];
	int count = 0;
	ListCell *cell;

	foreach (cell, batch->events[unlogged])
		add_tuple(batch, unlogged, lfirst(cell));
	foreach (cell, batch->tuples[unlogged])
	{
		tuples[count++] = lfirst(cell);
		if (count == BATCH_EVENTS || lnext(batch->tuples[unlogged], cell) == NULL)
		{
			enqueue_insert(table_pair_get(&batch->tables, unlogged), tuples, count);
			count = 0;
		}
	}
}

void
event_log_flush(EventLog *log)
{
	EventBatch *batch = log->batch;
	MemoryContext caller;

	if (batch == NULL)
		return;
	caller = enter_batch(log);
	write_table(batch, false);
	write_table(batch, true);
	table_pair_close(&batch->tables);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(batch->context);
	event_log_start(log, log->parent);
}

TimestampTz
event_log_horizon(const Destination *destination, TimestampTz now)
{
	return destination->retention_ms == 0 ? TIME_NEVER
										  : now - destination->retention_ms * USECS_PER_MSEC;
}

void
event_log_forget_old(const Destination *destination)
{
	TimestampTz now = segment_stamp();
	TimestampTz horizon = event_log_horizon(destination, now);

	/* A long retention reaches back beyond the calendar. */
	if (horizon >= MIN_TIMESTAMP)
		event_cut(destination->id.key, destination->transient, Min(horizon, now));
}

void
event_log_forget_all(const Destination *destination)
{
	event_cut(destination->id.key, destination->transient, segment_stamp());
}
