/*
 * stored_role.c
 *	  A role as jmsq's tables hold it: the type jmsq.stored_role.
 *
 * It is stored by id and dumped by name, like regrole, which releases 1.0 and 1.1 had and whose
 * text it reads.  Unlike regrole it takes a name that no role has, so that a restore loads every
 * row.  Such a value stays nobody's even if a role is later given that name.  A dropped role is
 * written as 0, since its id could be another role's on another server.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "store/anchor.h"
#include "store/stored_role.h"

#define PUBLIC_TEXT "-"
#define DROPPED_TEXT "0"
#define KEEPS_RIGHTS_TEXT " (keeps rights)"

StaticAssertDecl(sizeof(StoredRole) == 72, "the type's INTERNALLENGTH says so");

Oid
stored_role_id(const StoredRole *role)
{
	Oid heir = role->id != NO_ROLE && role->name[0] != '\0' ? anchor_owner(role->name) : InvalidOid;

	return OidIsValid(heir) ? heir : role->id;
}

bool
stored_role_keeps_rights(const StoredRole *role)
{
	Oid id = stored_role_id(role);

	return (role->keeps_rights || id != role->id) &&
		   SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(id));
}

const char *
stored_role_missing_name(const StoredRole *role)
{
	return role->id == NO_ROLE && role->name[0] != '\0' ? role->name : NULL;
}

StoredRole
stored_role_named(const char *name)
{
	StoredRole role = {get_role_oid(name, true)};

	if (!OidIsValid(role.id))
	{
		role.id = NO_ROLE;
		strlcpy(role.name, name, sizeof(role.name));
	}
	return role;
}

StoredRole
stored_role_parse(const char *text)
{
	char *name = pstrdup(text);
	int stem = (int) strlen(name) - (int) strlen(KEEPS_RIGHTS_TEXT);
	bool keeps_rights = stem > 0 && strcmp(name + stem, KEEPS_RIGHTS_TEXT) == 0;
	StoredRole role;
	List *names;

	if (strcmp(text, PUBLIC_TEXT) == 0)
		return (StoredRole){InvalidOid};
	if (text[0] != '\0' && strspn(text, "0123456789") == strlen(text))
		return (StoredRole){NO_ROLE};

	if (keeps_rights)
		name[stem] = '\0';
	if (!SplitIdentifierString(name, '.', &names) || list_length(names) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("\"%s\" is not the name of a role", text));
	role = stored_role_named(linitial(names));
	role.keeps_rights = keeps_rights;
	return role;
}

char *
stored_role_print(const StoredRole *role)
{
	const char *name = stored_role_missing_name(role);

	if (!OidIsValid(role->id))
		return pstrdup(PUBLIC_TEXT);
	if (name == NULL && (name = GetUserNameFromId(stored_role_id(role), true)) == NULL)
		return pstrdup(DROPPED_TEXT);
	return psprintf("%s%s", quote_identifier(name),
					role->keeps_rights || stored_role_keeps_rights(role) ? KEEPS_RIGHTS_TEXT : "");
}
