/*
 * hash.h
 *	  Makes the server's hash tables, in the one form that jmsq uses.
 */
#ifndef JMSQ_HASH_H
#define JMSQ_HASH_H

#include "utils/hsearch.h"

/* An entry starts with its key, which is compared as bytes.  The table grows as needed. */
static inline HTAB *
hash_table(const char *name, Size key_size, Size entry_size, MemoryContext context)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = context};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

#endif
