/*
 * sequence.h
 *	  Draws message ids from their sequence.
 */
#ifndef JMSQ_SEQUENCE_H
#define JMSQ_SEQUENCE_H

/* Gives the first of so many consecutive ids. */
extern int64 sequence_take_ids(int count);

/* If the last id is below "least", makes it "value". */
extern void sequence_raise(int64 least, int64 value);

#endif
