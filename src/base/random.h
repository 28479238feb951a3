/*
 * random.h
 *	  Random numbers for tokens and row ids.
 */
#ifndef JMSQ_RANDOM_H
#define JMSQ_RANDOM_H

/* A number from 1 to 2^63 - 1.  Quick, and unrelated to any other process's or to setseed(). */
extern int64 random_token(void);

/* Likewise, from 0 to 1. */
extern double random_fraction(void);

/* Bytes that nobody can predict. */
extern void random_secret(void *bytes, size_t length);

#endif
