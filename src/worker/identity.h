/*
 * identity.h
 *	  Connects a runner to its database as the handler's owner, with that role's settings.
 */
#ifndef JMSQ_IDENTITY_H
#define JMSQ_IDENTITY_H

/* For the worker, in a transaction.  Would the server let a background process in as this role? */
extern bool identity_can_log_in(Oid role);

extern void identity_connect(Oid database, Oid role, bool can_log_in);

#endif
