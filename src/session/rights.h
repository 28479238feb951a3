/*
 * rights.h
 *	  What a role may do with a name.
 */
#ifndef JMSQ_RIGHTS_H
#define JMSQ_RIGHTS_H

#include "tables/permission.h"

/* What a job needs on its destination. */
#define RIGHTS_OF_SCHEDULE RIGHT_SEND
#define RIGHTS_OF_HANDLER (RIGHT_RECEIVE | RIGHT_MANAGE)

extern void rights_initialize(void);

extern bool rights_role_exists(Oid role);
extern bool rights_role_is_dropped(const StoredRole *role); /* as against missing */

/* Is the role a superuser or the database's owner? */
extern bool rights_is_administrator(Oid role);

/* May the current user see the state, though not the messages, of every destination? */
extern bool rights_may_monitor(void);

/* A mask of Rights; for NULL, on any name.  For a generated name, only an administrator has any. */
extern int rights_on(Oid role, const char *name);

/* Does a grant on the pattern apply to the name?  A wildcard covers X.DLQ only if it covers X. */
extern bool rights_cover(const char *pattern, const char *name);

/* The patterns on which a role has a right, as strings. */
extern List *rights_patterns(Oid role, Right right);

typedef struct Loan
{
	Oid role;
	const char *name;
	int rights;
} Loan;

/*
 * For a job that is about to run.  If it keeps its rights, its owner has these on this one name,
 * which is not copied.  Gives the earlier loan, to be put back even after an error.
 */
extern Loan rights_lend(const StoredRole *owner, const char *name, int rights);
extern void rights_end_loan(Loan earlier);

/* These raise 42501 unless the current user has one of the rights.  A NULL name means any name. */
extern void rights_require(const char *name, int any_of);
extern void rights_require_administrator(const char *action);
extern _Noreturn void rights_fail(const char *name, int any_of);

/* The name of a single right; and a list such as "send, receive" as a mask. */
extern const char *rights_name(int right);
extern int rights_parse(const char *list);

/* The current user's name, or NULL if it was dropped.  Good until the next call into this file. */
extern text *rights_user_name(void);

/* Did the current user send a message?  Release 1.1 stored only the sender's name. */
extern bool rights_is_sender(Oid sender, text *name);

#endif
