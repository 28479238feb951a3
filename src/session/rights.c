/*
 * rights.c
 *	  What a role may do with a name.
 *
 * For each role that is asked about, the connection keeps the grants that reach it.  Any change to
 * grants, roles, memberships or the database's owner drops them all.
 *
 * The messages that commit with a revoke can be received a moment before its invalidation comes.
 * So a revoke is also announced as it is made, and grants that were read while it was open are kept
 * only for as long as it stays open.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/compat.h"
#include "base/hash.h"
#include "base/name.h"
#include "base/pattern.h"
#include "session/rights.h"
#include "store/store.h"

typedef struct RoleRights
{
	Oid role;
	bool is_administrator;
	List *permissions;
	text *name;
} RoleRights;

static MemoryContext context = NULL;
static HTAB *roles = NULL;
static RoleRights *latest = NULL;
static uint64 role_changes = 0;
static uint64 filled_in;
static List *changers = NIL; /* transactions that were changing a grant that is cached */
static Loan loan;

static void
on_role_change(Datum arg, int cache, uint32 hash)
{
	role_changes++;
}

void
rights_initialize(void)
{
	CacheRegisterSyscacheCallback(AUTHOID, on_role_change, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, on_role_change, (Datum) 0);
	CacheRegisterSyscacheCallback(DATABASEOID, on_role_change, (Datum) 0);
}

bool
rights_role_exists(Oid role)
{
	return SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(role));
}

bool
rights_role_is_dropped(const StoredRole *role)
{
	return OidIsValid(role->id) && stored_role_missing_name(role) == NULL &&
		   !rights_role_exists(stored_role_id(role));
}

static bool
has_change_ended(void)
{
	ListCell *cell;

	foreach (cell, changers)
		if (!TransactionIdIsInProgress((TransactionId) lfirst_oid(cell)))
			return true;
	return false;
}

static void
reset_if_stale(void)
{
	uint64 generation = role_changes + store_generation(STORE_PERMISSION);

	if (roles != NULL && filled_in == generation && !has_change_ended())
		return;
	roles = NULL;
	latest = NULL;
	changers = NIL;
	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "jmsq rights", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(context);
	roles = hash_table("jmsq rights", sizeof(Oid), sizeof(RoleRights), context);
	filled_in = generation;
}

static List *
append_to_cache(List *permissions, const Permission *permission)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Permission *copy = palloc(sizeof(Permission));

	*copy = *permission;
	copy->pattern = pstrdup(permission->pattern);
	if (TransactionIdIsValid(permission->changer))
		changers = list_append_unique_oid(changers, (Oid) permission->changer);
	permissions = lappend(permissions, copy);
	MemoryContextSwitchTo(caller);
	return permissions;
}

static RoleRights
load(Oid role)
{
	RoleRights rights = {.role = role};
	const char *name = GetUserNameFromId(role, true);
	MemoryContext caller;

	/* A dropped role's sessions can outlive it. */
	if (name == NULL)
		return rights;
	caller = MemoryContextSwitchTo(context);
	rights.name = cstring_to_text(name);
	MemoryContextSwitchTo(caller);

	rights.is_administrator = has_privs_of_role(role, ROLE_PG_DATABASE_OWNER);
	if (rights.is_administrator)
		return rights;
	foreach_ptr (const Permission, permission, permission_read_all())
		if (!OidIsValid(permission->role.id) || has_privs_of_role(role, permission->role.id))
			rights.permissions = append_to_cache(rights.permissions, permission);
	return rights;
}

static const RoleRights *
rights_of(Oid role)
{
	reset_if_stale();
	if (latest == NULL || latest->role != role)
		latest = hash_search(roles, &role, HASH_FIND, NULL);
	if (latest == NULL)
	{
		RoleRights loaded = load(role);

		latest = hash_search(roles, &role, HASH_ENTER, NULL);
		*latest = loaded;
	}
	return latest;
}

bool
rights_may_monitor(void)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
}

bool
rights_is_administrator(Oid role)
{
	return rights_of(role)->is_administrator;
}

bool
rights_cover(const char *pattern, const char *name)
{
	if (!pattern_matches(pattern, name))
		return false;
	return !name_is_dead_letter_queue(name) || pattern_has_word(pattern, "DLQ") ||
		   rights_cover(pattern, name_dead_letter_origin(name));
}

List *
rights_patterns(Oid role, Right right)
{
	const RoleRights *rights = rights_of(role);
	List *patterns = NIL;

	if (rights->is_administrator)
		return list_make1("#");
	foreach_ptr (const Permission, permission, rights->permissions)
		if (permission->rights & right)
			patterns = lappend(patterns, pstrdup(permission->pattern));
	return patterns;
}

Loan
rights_lend(const StoredRole *owner, const char *name, int rights)
{
	Loan earlier = loan;

	loan = (Loan){stored_role_id(owner), name, stored_role_keeps_rights(owner) ? rights : 0};
	return earlier;
}

void
rights_end_loan(Loan earlier)
{
	loan = earlier;
}

int
rights_on(Oid role, const char *name)
{
	const RoleRights *rights = rights_of(role);
	int mask = 0;

	if (rights->is_administrator)
		return RIGHT_ALL;
	if (name != NULL && name_is_generated(name))
		return 0;
	if (loan.rights != 0 && loan.role == role && name != NULL && strcmp(loan.name, name) == 0)
		mask = loan.rights;
	foreach_ptr (const Permission, permission, rights->permissions)
		if ((permission->rights & ~mask) != 0 &&
			(name == NULL || rights_cover(permission->pattern, name)))
			mask |= permission->rights;
	return mask;
}

const char *
rights_name(int right)
{
	return right == RIGHT_SEND		? "send"
		   : right == RIGHT_RECEIVE ? "receive"
		   : right == RIGHT_BROWSE	? "browse"
		   : right == RIGHT_MANAGE	? "manage"
									: "all";
}

void
rights_require(const char *name, int any_of)
{
	AcceptInvalidationMessages();
	if ((rights_on(GetUserId(), name) & any_of) == 0)
		rights_fail(name, any_of);
}

void
rights_fail(const char *name, int any_of)
{
	const char *right = rights_name(any_of & -any_of);
	const char *role = GetUserNameFromId(GetUserId(), true);

	if (role == NULL)
		role = "(dropped)";
	ereport(
		ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		name != NULL
			? errmsg("permission denied: role \"%s\" has no %s right on \"%s\"", role, right, name)
			: errmsg("permission denied: role \"%s\" has no %s right", role, right),
		errhint("The database's owner can run SELECT jmsq.grant(%s, %s, '%s').",
				quote_literal_cstr(name != NULL ? name : "#"), quote_literal_cstr(role), right));
}

void
rights_require_administrator(const char *action)
{
	if (!rights_is_administrator(GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to %s", action),
				errhint("Only superusers and the database's owner can."));
}

int
rights_parse(const char *list)
{
	List *words = NIL;
	bool valid = SplitIdentifierString(pstrdup(list), ',', &words) && words != NIL;
	int mask = 0;

	foreach_ptr (const char, word, words)
	{
		int right = pg_strcasecmp(word, rights_name(RIGHT_ALL)) == 0 ? RIGHT_ALL : 0;

		for (int one = RIGHT_SEND; one < RIGHT_ALL; one <<= 1)
			if (pg_strcasecmp(word, rights_name(one)) == 0)
				right = one;
		valid &= right != 0;
		mask |= right;
	}
	if (!valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a list of rights", list),
				errhint("Use send, receive, browse, manage or all, with commas between them."));
	return mask;
}

text *
rights_user_name(void)
{
	return rights_of(GetUserId())->name;
}

bool
rights_is_sender(Oid sender, text *name)
{
	text *user = rights_user_name();

	if (OidIsValid(sender))
		return sender == GetUserId();
	return user != NULL && name != NULL &&
		   strcmp(text_to_cstring(user), text_to_cstring(name)) == 0;
}
