/*
 * guard.h
 *	  Checks that a relation is jmsq's own, and that writing to it directly is safe.
 */
#ifndef JMSQ_GUARD_H
#define JMSQ_GUARD_H

#include "utils/relcache.h"

extern void guard_require_member(Oid relid, const char *name);
extern void guard_require_writable(Relation rel, bool unlogged);
extern bool guard_has_disabled_trigger(Relation rel);

#endif
