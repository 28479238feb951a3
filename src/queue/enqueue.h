/*
 * enqueue.h
 *	  Inserts message rows, many at a time, and lets hints and waiters know.
 */
#ifndef JMSQ_ENQUEUE_H
#define JMSQ_ENQUEUE_H

#include "queue/event_log.h"
#include "queue/members.h"
#include "tables/destination.h"
#include "tables/message.h"

/* What has to be told of a new row. */
typedef struct NewRow
{
	QueueId queue;
	Position position;
	int64 group;
	TenantKey tenant;
	bool was_delivered; /* it may be held, exhausted or expired already */
} NewRow;

typedef struct EnqueueBuffer
{
	int count;
	Size bytes;
	HeapTuple *tuples;
	NewRow *rows;
	MemoryContext batch_context; /* for all but the first few tuples */
} EnqueueBuffer;

typedef struct Enqueuer
{
	TablePair *tables;
	EnqueueBuffer buffers[2];
	EventLog events; /* flushed with the rows */
	Members members; /* flushed by change_end() */
} Enqueuer;

static inline bool
enqueue_is_unlogged(const Destination *destination, const Message *message)
{
	return destination->transient || !message->persistent;
}

extern void enqueue_start(Enqueuer *enqueuer, TablePair *tables);

/*
 * For engine/arrival.c.  These take a copy.  The first is for a message that the queue cannot have
 * yet, and the second for one that has been stored before, which gets the first free position from
 * its own on.
 */
extern void enqueue_add(Enqueuer *enqueuer, const Destination *queue, Message *message);
extern void enqueue_again(Enqueuer *enqueuer, const Destination *queue, Message *message);
extern void enqueue_flush(Enqueuer *enqueuer);

/* As store_insert(), but jmsq.health() hears of a failure. */
extern void enqueue_insert(Store *store, HeapTuple *tuples, int count);

/* For a row that came by SQL, and is in the table and its indexes already. */
extern void enqueue_announce_restored(const MessageRow *message);

#endif
