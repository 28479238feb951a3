/*
 * barriers.h
 *	  When the worker looks for barriers that are complete.
 */
#ifndef JMSQ_WORKER_BARRIERS_H
#define JMSQ_WORKER_BARRIERS_H

/* Does what is due, and gives when to come again, on the monotonic clock. */
extern int64 barriers_run(void);

/* Tallies from this stamp on have just committed. */
extern void barriers_hurry(int64 stamp);

/* Was a barrier closed at the last look?  Its members can expire with no client connected. */
extern bool barriers_need_worker(void);

/* Looks now, and gives false if that failed. */
extern bool barriers_refresh(void);

#endif
