/*
 * room.h
 *	  Keeps a queue within its max_length.
 */
#ifndef JMSQ_ROOM_H
#define JMSQ_ROOM_H

#include "queue/enqueue.h"

/*
 * Books room for so many more rows until the transaction ends, or raises JQ006.  The queue has a
 * max_length.  If the result is above 0, pass it to the second once the rows have been added.
 */
extern int64 room_book(Enqueuer *enqueuer, const Destination *queue, int64 count);
extern void room_confirm(Enqueuer *enqueuer, const Destination *queue, int64 booked);

#endif
