/*
 * rights.h
 *	  What a role may do with a name.
 */
#ifndef JMSQ_RIGHTS_H
#define JMSQ_RIGHTS_H

#include "tables/permission.h"

extern void rights_initialize(void);

extern bool rights_role_exists(Oid role);

/* Is the role a superuser or the database's owner? */
extern bool rights_is_administrator(Oid role);

/* May the current user see the state, though not the messages, of every destination? */
extern bool rights_may_monitor(void);

/* A mask of Rights; for NULL, on any name.  For a generated name, only an administrator has any. */
extern int rights_on(Oid role, const char *name);

/* These raise 42501 unless the current user has one of the rights.  A NULL name means any name. */
extern void rights_require(const char *name, int any_of);
extern void rights_require_administrator(const char *action);

/* The name of a single right; and a list such as "send, receive" as a mask. */
extern const char *rights_name(int right);
extern int rights_parse(const char *list);

/* The current user's name, or NULL if it was dropped.  Good until the next call into this file. */
extern text *rights_user_name(void);

#endif
