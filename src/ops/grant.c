/*
 * grant.c
 *	  Grants and revokes rights.
 *
 * Subscriptions, and jobs that were passed on, hold rights of their own: see destination/reach.c
 * and stored_role_keeps_rights().  A revoke takes those too if it names their owner, or takes a
 * grant from a role that their owner belongs to.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "base/mistake.h"
#include "base/name_mistake.h"
#include "base/pattern.h"
#include "destination/reach.h"
#include "destination/resolve.h"
#include "destination/subscription.h"
#include "lock/locks.h"
#include "ops/grant.h"
#include "session/connection.h"
#include "session/rights.h"
#include "tables/owner.h"

typedef struct Change
{
	const char *pattern;
	StoredRole role;
	bool has_effect; /* on the role's grants */
} Change;

static _Noreturn void
fail_unknown_role(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("role \"%s\" does not exist", name),
			errhint("Give the name as pg_roles shows it, with no quotes, or \"public\"."));
}

static StoredRole
find_role(const char *name)
{
	StoredRole role = stored_role_named(name);

	if (role.id == NO_ROLE && pg_strcasecmp(name, "public") == 0)
		return (StoredRole){InvalidOid};
	return role;
}

static bool
names(const Change *change, const StoredRole *owner)
{
	if (change->role.id == NO_ROLE)
		return owner->id == NO_ROLE && strcmp(owner->name, change->role.name) == 0;
	return stored_role_id(owner) == change->role.id;
}

static bool
concerns(const Change *change, const StoredRole *owner)
{
	Oid role = stored_role_id(owner);

	if (names(change, owner))
		return true;
	return change->has_effect &&
		   (!OidIsValid(change->role.id) ||
			(!superuser_arg(role) && has_privs_of_role(role, change->role.id)));
}

static const char *
widen(const Destination *subscription, const void *argument)
{
	const Change *change = argument;

	if (!concerns(change, &subscription->creator) ||
		!pattern_overlaps(change->pattern, subscription->topic) ||
		strcmp(reach_of(subscription), "#") == 0)
		return subscription->reach;
	return reach_join(reach_of(subscription), change->pattern);
}

void
grant_give(const char *pattern, const char *role, int rights)
{
	Change change = {pattern, find_role(role)};

	if (change.role.id == NO_ROLE)
		fail_unknown_role(role);
	if (resolve_name(pattern) == NULL)
		name_mistake_warn(pattern);
	change.has_effect = permission_change(pattern, &change.role, rights, 0, true);
	if (change.has_effect && (rights & RIGHT_RECEIVE))
		subscription_change_reaches(widen, &change);
}

static const char *
record(const Destination *subscription, const void *argument)
{
	return concerns(argument, &subscription->creator) ? reach_of(subscription)
													  : subscription->reach;
}

/* What the owner may still receive by another grant stays. */
static const char *
narrow(const Destination *subscription, const void *argument)
{
	const Change *change = argument;
	const StoredRole *owner = &subscription->creator;
	const char *rest;

	if (!concerns(change, owner) || !pattern_overlaps(change->pattern, subscription->topic))
		return subscription->reach;
	rest = reach_without(reach_of(subscription), change->pattern, names(change, owner));
	return reach_join(rest, reach_of_role(stored_role_id(owner), subscription->topic));
}

static void
take_from_jobs(const Change *change, int rights)
{
	foreach_ptr (const Owned, job, owner_list_jobs())
	{
		int needed = job->table == STORE_SCHEDULE ? RIGHTS_OF_SCHEDULE : RIGHTS_OF_HANDLER;

		if ((rights & needed) && stored_role_keeps_rights(&job->owner) &&
			concerns(change, &job->owner) && rights_cover(change->pattern, job->destination) &&
			owner_change_job(job, stored_role_id(&job->owner), false))
			connection_announce_jobs();
	}
}

static bool
applies_to(const Permission *permission, Oid role)
{
	Oid grantee = permission->role.id;

	return !OidIsValid(grantee) || (!superuser_arg(role) && has_privs_of_role(role, grantee));
}

/* For a revoke that has found no grant.  Its caller may have meant one of these. */
static void
warn_of_other_grants(const Change *change, const char *role, int rights)
{
	foreach_ptr (const Permission, other, permission_read_all())
	{
		int kept = other->rights & rights;
		const char *right = rights_name(kept & -kept);
		const char *grantee;

		if (kept == 0 || !applies_to(other, change->role.id) ||
			!pattern_overlaps(other->pattern, change->pattern))
			continue;
		grantee = OidIsValid(other->role.id) ? GetUserNameFromId(other->role.id, false) : "public";
		mistake_warn(
			psprintf("role \"%s\" keeps the %s right on \"%s\"", role, right, other->pattern),
			psprintf(
				"A revoke names the role and pattern of a grant. Run jmsq.revoke(%s, %s, '%s').",
				quote_literal_cstr(other->pattern), quote_literal_cstr(grantee), right));
	}
}

void
grant_take_back(const char *pattern, const char *role, int rights)
{
	Change change = {pattern, find_role(role), true};

	/* A reach that was never stored is worked out from the grants, so that comes first. */
	if (rights & RIGHT_RECEIVE)
	{
		lock_rights_for_revoking();
		subscription_change_reaches(record, &change);
	}
	change.has_effect = permission_change(pattern, &change.role, 0, rights, true);
	if (change.role.id == NO_ROLE && !change.has_effect)
		fail_unknown_role(role);
	if (rights & RIGHT_RECEIVE)
		subscription_change_reaches(narrow, &change);
	take_from_jobs(&change, rights);
	if (!change.has_effect)
		warn_of_other_grants(&change, role, rights);
}
