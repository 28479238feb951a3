/*
 * nearest.h
 *	  Suggests the names that somebody may have meant.
 */
#ifndef JMSQ_NEAREST_H
#define JMSQ_NEAREST_H

#include "nodes/pg_list.h"

/* A hint with the nearest of the names, which are C strings; or NULL if none is near. */
extern char *nearest_hint(const char *typed, List *names);

#endif
