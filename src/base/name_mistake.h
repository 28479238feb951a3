/*
 * name_mistake.h
 *	  Likely mistakes in a destination's name: other brokers' wildcards, lists and addresses.
 */
#ifndef JMSQ_NAME_MISTAKE_H
#define JMSQ_NAME_MISTAKE_H

/* For a pattern, or a name that no destination has.  A name that exists is meant. */
extern void name_mistake_warn(const char *name);

#endif
