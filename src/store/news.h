/*
 * news.h
 *	  Tells every connection's cache that what is stored under one key has changed.
 */
#ifndef JMSQ_NEWS_H
#define JMSQ_NEWS_H

/* A destination's news has its key.  A route can equal its topic's key, so its news has this. */
static inline int64
news_key_of_route(int64 route)
{
	return ~route;
}

/* The OID that a relcache callback gets for news with this key. */
extern Oid news_tag(int64 key);

/*
 * These tell this transaction at once, and all others at the commit.  The first is for a queue or
 * topic whose name was missing.  The second also tells the others now, so call it after writing the
 * rows: they then see the change coming.
 */
extern void news_announce_creation(int64 key);
extern void news_announce_change(int64 key);

#endif
