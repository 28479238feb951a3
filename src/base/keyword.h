/*
 * keyword.h
 *	  Compares a keyword as people type it.
 */
#ifndef JMSQ_KEYWORD_H
#define JMSQ_KEYWORD_H

/* Case does not count, nor what is between words: "In flight" and "in-flight" are "in_flight". */
static inline bool
keyword_matches(const char *given, const char *keyword)
{
	for (;; given++, keyword++)
	{
		given += strspn(given, " \t-_");
		keyword += *keyword == '_';
		if (pg_ascii_tolower(*given) != (unsigned char) *keyword)
			return false;
		if (*keyword == '\0')
			return true;
	}
}

#endif
