/*
 * peek.h
 *	  Tells from outside a database whether it may have jmsq.
 */
#ifndef JMSQ_PEEK_H
#define JMSQ_PEEK_H

/* False if it has gone, or surely has none.  Needs a transaction, and the database's lock. */
extern bool peek_may_have_jmsq(Oid database);

#endif
