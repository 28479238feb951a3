/*
 * event_set.h
 *	  A choice of stored events, of any size, to be read in some order.
 */
#ifndef JMSQ_EVENT_SET_H
#define JMSQ_EVENT_SET_H

#include "utils/tuplesort.h"

#include "tables/event.h"

typedef struct EventSet
{
	TablePair tables;
	Snapshot snapshot; /* that the events are chosen under; it keeps them where they are */
	int64 count;

	Tuplesortstate *sort;
	TupleTableSlot *input;
	TupleTableSlot *output;
	bool is_sorted;
	Row row;
	Event event;
} EventSet;

extern void event_set_begin(EventSet *set, Snapshot snapshot);

/* Adds the event that a cursor on one of the set's tables is at. */
extern void event_set_add(EventSet *set, const EventCursor *cursor, int64 order);

/* The next by "order".  It is good until the next call.  No event can be added afterwards. */
extern Event *event_set_next(EventSet *set);
extern void event_set_end(EventSet *set);

#endif
