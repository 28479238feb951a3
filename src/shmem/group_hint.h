/*
 * group_hint.h
 *	  Which part of a message group has to be read to learn whose turn it is.
 */
#ifndef JMSQ_GROUP_HINT_H
#define JMSQ_GROUP_HINT_H

#include "base/position.h"
#include "shmem/segment.h"

/* One group's rows in one table. */
typedef struct GroupPlace
{
	QueueId queue;
	int64 group;
	bool unlogged;
} GroupPlace;

extern void group_hint_attach(SegmentLayout *layout);

typedef struct GroupHint
{
	int64 first_id;		 /* all rows before this are gone */
	int64 last_taken_id; /* no row after this is in flight */

	/* For as long as this holder epoch lasts, the rows before own_first_id are gone or are its own.
	 */
	int64 own_epoch;
	int64 own_first_id;
	bool own_has_holds; /* some of them are held, not deleted */
} GroupHint;

#define GROUP_HINT_UNKNOWN                                                                         \
	((GroupHint){                                                                                  \
		.first_id = PG_INT64_MIN, .last_taken_id = PG_INT64_MAX, .own_first_id = PG_INT64_MIN})

/*
 * All but group_hint_reopen() need the group's lock.  A checkin follows a checkout, and is ignored
 * unless that found a hint or was told to create one.
 */
extern GroupHint group_hint_check_out(const GroupPlace *place, bool create, bool *found);
extern void group_hint_check_in(const GroupPlace *place, const GroupHint *hint);

/* A message is about to go in flight. */
extern void group_hint_note_taken(const GroupPlace *place, int64 message_id);

/* A message has been put in the index, or locked in order to change its hold. */
extern void group_hint_reopen(const GroupPlace *place, int64 message_id);

#endif
