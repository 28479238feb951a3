/*
 * version.h
 *	  A library works only on the schema of its own version.
 */
#ifndef JMSQ_STORE_VERSION_H
#define JMSQ_STORE_VERSION_H

extern bool version_is_current(void);

/* Raises JQ005 unless it is.  On a newer schema that ends the connection. */
extern void version_require_current(void);

/*
 * Should the library take note of what SQL does to its tables?  Not on an older schema, so that a
 * restore works, nor in its own scripts.  The update then starts all hints again.
 */
extern bool version_should_notice(void);

/* Raises JQ005 if the library is older than this. */
extern void version_require_library(const char *version);

#endif
