/*
 * invalidation.h
 *	  Tells every connection's cache that what is stored under one key has changed.
 */
#ifndef JMSQ_INVALIDATION_H
#define JMSQ_INVALIDATION_H

/* A destination is announced by its key.  A route can equal its topic's key, so it goes by this. */
static inline int64
invalidation_key_of_route(int64 route)
{
	return ~route;
}

/* The OID that a relcache callback gets for this key. */
extern Oid invalidation_tag(int64 key);

/*
 * These tell this transaction at once, and all others at the commit.  The first is for a queue or
 * topic whose name was missing.  The second also tells the others now, so call it after writing the
 * rows: they then see the change coming.
 */
extern void invalidation_announce_creation(int64 key);
extern void invalidation_announce_change(int64 key);

/* Without waiting for the transaction to commit. */
extern void invalidation_send_now(Oid relation);

#endif
