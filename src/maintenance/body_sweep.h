/*
 * body_sweep.h
 *	  Maintenance's deleting of shared bodies whose last copy has gone.
 */
#ifndef JMSQ_BODY_SWEEP_H
#define JMSQ_BODY_SWEEP_H

/* One slice of the worker's.  Gives whether more is due. */
extern bool body_sweep(void);

/* The caller has the maintenance lock. */
extern void body_sweep_all(void);

#endif
