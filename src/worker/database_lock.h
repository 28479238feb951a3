/*
 * database_lock.h
 *	  Tells the worker when a command needs its database to itself.
 */
#ifndef JMSQ_DATABASE_LOCK_H
#define JMSQ_DATABASE_LOCK_H

/* Call this before connecting, so that the lock is the last thing to go at exit. */
extern void database_lock_initialize(void);

/* Takes the lock unless such a command has it or waits for it.  Harmless if it is held already. */
extern bool database_lock_try(Oid database);
extern void database_lock_release(void);

/* Is such a command waiting for this process? */
extern bool database_lock_is_in_the_way(void);

/* Should the worker leave?  If not, it has the lock afterwards or soon will. */
extern bool database_lock_is_wanted(void);

/* Tells new connections that there is a worker.  It lasts as long as the lock on the database. */
extern void database_lock_show_presence(void);

#endif
