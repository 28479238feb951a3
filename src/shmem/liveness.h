/*
 * liveness.h
 *	  Which connections are alive.
 */
#ifndef JMSQ_LIVENESS_H
#define JMSQ_LIVENESS_H

#include "shmem/segment.h"

/* Positive, and never used again, not even by another cluster.  0 names no connection. */
typedef int64 ConnectionToken;

extern void liveness_attach(SegmentLayout *layout);

/* Gives this process a token, made from a random number. */
extern void liveness_begin(int64 random);
extern void liveness_end(void);

extern ConnectionToken liveness_my_token(void);
extern bool liveness_is_alive(ConnectionToken token);

/* Rises after each token's end, and is never 0. */
extern int64 liveness_epoch(void);

/* Tokens fall into 64 classes.  This gives a mask with the bit of one. */
extern uint64 liveness_class(ConnectionToken token);

/* Has a token of one of these classes ended since the epoch was read? */
extern bool liveness_has_ended_since(uint64 classes, int64 epoch);

#endif
