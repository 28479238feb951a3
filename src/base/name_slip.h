/*
 * name_slip.h
 *	  Slips in a destination's name: other brokers' wildcards, lists and addresses.
 */
#ifndef JMSQ_NAME_SLIP_H
#define JMSQ_NAME_SLIP_H

/* For a pattern, or a name that no destination has.  A name that exists is meant. */
extern void name_slip_warn(const char *name);

#endif
