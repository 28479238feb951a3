/*
 * digest.h
 *	  Turns text into the 64-bit keys that the tables are indexed by.
 */
#ifndef JMSQ_DIGEST_H
#define JMSQ_DIGEST_H

/* Digests are stored, so this function is part of the on-disk format. */
extern int64 digest_text(int64 seed, const char *data, int length);
extern int64 digest_string(int64 seed, const char *string);
extern int64 digest_bytes(int64 seed, const char *data, int length);

#endif
