/*
 * resolve.h
 *	  From a name to the destination that the current user may use in a given way.
 */
#ifndef JMSQ_RESOLVE_H
#define JMSQ_RESOLVE_H

#include "tables/destination.h"

#define HINT_ONE_NAMESPACE "Queues, topics and subscriptions share one namespace. Use another name."

/* Raises JQ001 for a name that no destination has or could be given. */
extern void resolve_check_name(const char *name);

/* These give NULL for what is unknown, or has ended with its connections.  They check no rights. */
extern Destination *resolve_key(QueueKey key);
extern Destination *resolve_name(const char *name);

/* The same for one who is about to add to it.  The first needs the lock that the second takes. */
extern Destination *resolve_key_for_use(QueueKey key);
extern Destination *resolve_name_for_use(const char *name);

extern bool resolve_is_alive(const Destination *destination);
extern bool resolve_is_attached_here(const Destination *destination);
extern bool resolve_is_attached_elsewhere(const Destination *destination);

/*
 * Checks one of the rights.  Gives NULL for an unknown name if first use could create it.  For a
 * generated name, being its connection stands in for the rights.
 */
extern Destination *resolve_with_right(const char *name, int any_of);

/* The same for something that holds messages, and for something that must exist. */
extern Destination *resolve_queue(const char *name, int any_of);
extern Destination *resolve_existing_queue(const char *name, int any_of);

/* Is this unknown name the default dead-letter queue of a queue, and so simply empty? */
extern bool resolve_is_unused_dead_letter_queue(const char *name);

/* May the current user see the destination in a view? */
extern bool resolve_is_listed(const Destination *destination, bool for_monitoring);

extern _Noreturn void resolve_fail_unknown(const char *name);
extern _Noreturn void resolve_fail_kind(const char *name, DestinationKind kind, const char *hint);
extern _Noreturn void resolve_fail_not_topic(const Destination *destination, const char *otherwise);
extern _Noreturn void resolve_fail_taken(const Destination *destination);

#endif
