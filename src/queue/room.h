/*
 * room.h
 *	  Keeps a queue within its max_length.
 */
#ifndef JMSQ_ROOM_H
#define JMSQ_ROOM_H

#include "queue/enqueue.h"

/* Books room for so many more rows until the transaction ends, or raises JQ006. */
extern void room_book(Enqueuer *enqueuer, const Destination *queue, int64 count);

#endif
