/*
 * stored_role.h
 *	  A role as jmsq's tables hold it: the type jmsq.stored_role.
 */
#ifndef JMSQ_STORED_ROLE_H
#define JMSQ_STORED_ROLE_H

/* No role has this id.  It stands for one that is missing, and behaves as a dropped role's. */
#define NO_ROLE ((Oid) 1)

#define STORED_ROLE_NAME_BYTES 64

/* This is an on-disk format.  Bytes that are not used are zero. */
typedef struct StoredRole
{
	Oid id;				/* InvalidOid for PUBLIC */
	int32 keeps_rights; /* see stored_role_keeps_rights() */

	/* With NO_ROLE, the name that a dump gave it.  Otherwise that of its anchor.  May be empty. */
	char name[STORED_ROLE_NAME_BYTES];
} StoredRole;

/* Who it is now: an anchor may have passed to another role.  The role may have been dropped. */
extern Oid stored_role_id(const StoredRole *role);

/*
 * Does a schedule or handler of this owner run without a grant?  It does if the database's owner
 * made it, or if it has been passed on, until jmsq.revoke says otherwise.
 */
extern bool stored_role_keeps_rights(const StoredRole *role);

/* The name of a role that a restore did not find, or NULL. */
extern const char *stored_role_missing_name(const StoredRole *role);

/* The role of this name, or else one that is missing. */
extern StoredRole stored_role_named(const char *name);

extern StoredRole stored_role_parse(const char *text);
extern char *stored_role_print(const StoredRole *role);

static inline bool
stored_role_is_equal(const StoredRole *a, const StoredRole *b)
{
	return memcmp(a, b, sizeof(StoredRole)) == 0;
}

static inline StoredRole
stored_role_from_datum(Datum value)
{
	return *(const StoredRole *) DatumGetPointer(value);
}

#endif
