/*
 * anchor.h
 *	  Catalog objects through which the server sees that a role owns something in jmsq.
 */
#ifndef JMSQ_ANCHOR_H
#define JMSQ_ANCHOR_H

#include "nodes/pg_list.h"

extern void anchor_initialize(void);

/* InvalidOid if there is no such anchor. */
extern Oid anchor_owner(const char *name);

/* Leaves an anchor of this name that belongs to the role.  The role must not be pinned. */
extern void anchor_set(const char *name, Oid role);
extern void anchor_drop(const char *name);

/* The names of a role's anchors. */
extern List *anchor_list(Oid role);

#endif
