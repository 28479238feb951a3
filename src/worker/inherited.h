/*
 * inherited.h
 *	  Transactions that were prepared before the worker started.
 */
#ifndef JMSQ_INHERITED_H
#define JMSQ_INHERITED_H

/* Call it in a step, ahead of the first sweep.  Later calls do nothing. */
extern void inherited_find(void);

/* Plans a sweep if one of them has ended.  Call it between steps. */
extern void inherited_watch(void);

#endif
