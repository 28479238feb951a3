/*
 * pattern.h
 *	  Name patterns: words split by ".", where "*" is one word and "#" is zero or more.
 */
#ifndef JMSQ_PATTERN_H
#define JMSQ_PATTERN_H

/* Does it hold a "*" or "#"? */
extern bool pattern_has_wildcard(const char *pattern);

/* Is every "*" and "#" a whole word? */
extern bool pattern_is_valid(const char *pattern);

/* Takes time at most proportional to the product of the two lengths. */
extern bool pattern_matches(const char *pattern, const char *name);

/* Is there a name that both match?  Takes as long. */
extern bool pattern_overlaps(const char *first, const char *second);

extern bool pattern_has_word(const char *pattern, const char *literal);

#endif
