/*
 * shared_body.h
 *	  The rows that hold a published body once for all its copies.
 */
#ifndef JMSQ_SHARED_BODY_H
#define JMSQ_SHARED_BODY_H

#include "store/message.h"

/* Sets the body of a message that shares one.  It lasts as long as the current memory context. */
extern void shared_body_fetch(Message *message);

#endif
