/*
 * replica.h
 *	  Whether jmsq's tables here are a logical copy of another database's.
 */
#ifndef JMSQ_REPLICA_H
#define JMSQ_REPLICA_H

/* Does a subscription, even a disabled one, cover any table in jmsq's schema? */
extern bool replica_is_subscriber(void);

/* Raises 25006 if one does. */
extern void replica_prevent_command(const char *name);

/* For a row that SQL has inserted, with its message's id or 0.  It may have been replicated. */
extern void replica_note_row(int64 id);

#endif
