/*
 * join.h
 *	  Makes messages members of a barrier, and the barrier if it is new.
 */
#ifndef JMSQ_JOIN_H
#define JMSQ_JOIN_H

#include "queue/members.h"
#include "tables/barrier.h"
#include "tables/message.h"

/* Raises an error unless the current user may use this as a barrier's name. */
extern void join_check_name(const char *name);

/* The barrier that a message asks to join, or NULL.  If it does, it gets a member's properties. */
extern char *join_take_request(Message *message);

/* Counts so many members as pending.  Raises JQ005 if the barrier has finished. */
extern BarrierId join_reserve(const char *name, int count);

/* Does both for new messages that have the same properties, and are stored next. */
extern void join_if_asked(Members *members, Message *messages, int count);

/*
 * Gives a barrier that nobody else is ending, and makes it if there is none.  The caller releases
 * the name's exclusive lock.
 */
extern Barrier *join_lock_barrier(const char *name);

#endif
