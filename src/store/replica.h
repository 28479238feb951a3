/*
 * replica.h
 *	  Whether jmsq's tables here are a logical copy of another database's.
 */
#ifndef JMSQ_REPLICA_H
#define JMSQ_REPLICA_H

/* Does a subscription, even a disabled one, cover any table in jmsq's schema? */
extern bool replica_is_subscriber(void);

#endif
