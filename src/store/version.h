/*
 * version.h
 *	  A library works only on the schema of its own version.
 */
#ifndef JMSQ_STORE_VERSION_H
#define JMSQ_STORE_VERSION_H

extern bool version_is_current(void);

/* Raises JQ005 unless it is. */
extern void version_require_current(void);

#endif
