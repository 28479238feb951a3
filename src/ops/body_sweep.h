/*
 * body_sweep.h
 *	  Upkeep's deleting of shared bodies whose last copy has gone.
 */
#ifndef JMSQ_BODY_SWEEP_H
#define JMSQ_BODY_SWEEP_H

/*
 * Both need the 1.1 schema.  The first is one slice of the worker's, and gives whether more is
 * due.
 */
extern bool body_sweep(void);

/* The caller has the maintenance lock. */
extern void body_sweep_all(void);

#endif
