/*
 * like.h
 *	  The patterns of a selector's LIKE: "_" is one character and "%" is any run of them.
 */
#ifndef JMSQ_LIKE_H
#define JMSQ_LIKE_H

#include "selector/selector.h"

typedef struct LikePattern LikePattern;

/* Compiles into CurrentMemoryContext.  The escape is one character, or empty for none. */
extern LikePattern *like_compile(SelectorString source, SelectorString escape);

/* Takes time at most proportional to the product of the two lengths, and obeys cancel. */
extern bool like_matches(const LikePattern *pattern, SelectorString value);

extern bool like_equal(const LikePattern *a, const LikePattern *b);

#endif
