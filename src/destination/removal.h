/*
 * removal.h
 *	  Removes a destination with all that it holds.
 */
#ifndef JMSQ_REMOVAL_H
#define JMSQ_REMOVAL_H

#include "destination/yield.h"
#include "tables/destination.h"

typedef enum RemovalMode
{
	REMOVE_IF_EMPTY,   /* JQ005 if it holds a message, or if another connection uses it */
	REMOVE_TO_REPLACE, /* for removal_make_way() */
	REMOVE_IF_UNUSED,  /* JQ005 if another connection uses it */
	REMOVE_ALWAYS,
	REMOVE_IF_ENDED /* for removal.c itself */
} RemovalMode;

/* Waits for those who send to it.  Gives false if there was nothing to remove. */
extern bool removal_remove(QueueKey key, RemovalMode mode);

/*
 * Removes a subscription with its backlog, and gives a namesake its settings.  Its history stays.
 * Or removes a tombstone.  It may only wait for another transaction, so look again afterwards.
 */
extern void removal_make_way(const Destination *old, Destination *replacement, Yield *yield);

/* Frees the name of one that has ended with its connections, or has left a tombstone. */
extern void removal_remove_ended(const Destination *destination);

/* A sender calls this after it has inserted its rows, if the queue ends with its connections. */
extern void removal_take_back_if_ended(const Destination *queue);

/* Deletes the rows that this transaction put in the queue before a command. */
extern void removal_take_back(const Destination *queue, CommandId before);

/* Forgets ended connections, and removes what they left behind and tombstones.  Never waits. */
extern void removal_clean_up(void);

/*
 * Takes the key's brief lock, once no other transaction is changing the destination.  One that is
 * only making a queue or topic of this kind on first use is not waited for.  The last can be NULL.
 */
extern DestinationRows removal_lock_for_change(QueueKey key, DestinationKind kind, Yield *yield);

#endif
