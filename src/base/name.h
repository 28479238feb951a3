/*
 * name.h
 *	  The rules for destination names, and what is derived from a name.
 */
#ifndef JMSQ_NAME_H
#define JMSQ_NAME_H

#include "base/position.h"

#define NAME_HINT_INVISIBLE                                                                        \
	"Type the name again; text pasted from a file or a page is the usual cause."

/*
 * A name that a dump brings from another encoding can have grown past the limit, or have a
 * character that only now counts as white space.  So one that is not ASCII passes if it is in use.
 */
typedef bool (*NameIsStored)(const char *name);

/* These raise JQ001, with the cause. */
extern void name_check(const char *name, const char *what, NameIsStored is_stored);
extern void name_check_pattern(const char *pattern, NameIsStored is_stored);
extern void name_check_visible(const char *name); /* at both ends */

/* For a name that is about to be created.  It also warns of likely mistakes. */
extern void name_check_new(const char *name);

/* The code point of an invisible first or last character, or 0. */
extern int name_invisible_edge(const char *name);

/* Is the first or last character white space, in any script?  The name is not empty. */
extern bool name_has_outer_space(const char *name);

/* The code point of the first control character, or -1. */
extern int name_find_control(const char *text, int length);

extern QueueKey name_key(const char *name);
extern char *name_channel(const char *name);

extern bool name_is_generated(const char *name);
extern char *name_generate(const char *kind);

extern bool name_is_dead_letter_queue(const char *name);
extern char *name_dead_letter_queue(const char *name);
extern char *name_dead_letter_origin(const char *name);

/* X for another spelling of X.DLQ, such as X.dlq, X_dlq or DLQ.X.  Otherwise NULL. */
extern char *name_meant_dead_letter_origin(const char *name);

#endif
