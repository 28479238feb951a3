/*
 * mistake.h
 *	  Warns of a mistake: input that is legal, and is certain to defeat whoever gave it.
 */
#ifndef JMSQ_MISTAKE_H
#define JMSQ_MISTAKE_H

/*
 * Raises a WARNING, unless this session has had one with the same text.  So "problem" should hold
 * nothing that changes from one repeat of the mistake to the next, such as a time or an id.
 */
extern void mistake_warn(const char *problem, const char *remedy);

#endif
