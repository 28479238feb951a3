/*
 * receive.h
 *	  Receives from a queue, or waits until one of several has a message.
 */
#ifndef JMSQ_RECEIVE_H
#define JMSQ_RECEIVE_H

#include "engine/take.h"

#define TIMEOUT_FOR_EVER (-1)

extern void receive_messages(const char *name, TakeRequest *request, int64 timeout_ms);

/* Lets go of the caller's snapshot.  NULL keeps it. */
typedef void (*BeforeSleep)(void);

/* Gives the index of a name that has a message or has been woken, or -1 when the time is up. */
extern int receive_wait(char **names, int count, int64 timeout_ms, BeforeSleep before_sleep);

/* Ends the waits that have this wake name.  Gives whether there were any. */
extern bool receive_wake(const char *name);

#endif
