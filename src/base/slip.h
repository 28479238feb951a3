/*
 * slip.h
 *	  Warns of a slip: input that is legal, and is certain to defeat whoever gave it.
 */
#ifndef JMSQ_SLIP_H
#define JMSQ_SLIP_H

/*
 * Raises a WARNING, unless this session has had one with the same text.  So "problem" should hold
 * nothing that changes from one repeat of the slip to the next, such as a time or an id.
 */
extern void slip_warn(const char *problem, const char *remedy);

#endif
