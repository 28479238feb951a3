/*
 * ownership.c
 *	  What becomes of subscriptions, schedules and handlers when roles come and go.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "destination/reach.h"
#include "destination/resolve.h"
#include "destination/subscription.h"
#include "ops/ownership.h"
#include "session/connection.h"
#include "session/rights.h"
#include "store/anchor.h"
#include "store/replica.h"

/* As many as DROP ROLE lists. */
#define MAX_LISTED 100

List *
ownership_list(void)
{
	List *all = NIL;

	foreach_ptr (const Destination, subscription, subscription_list_durable())
	{
		Owned *owned = palloc(sizeof(Owned));

		*owned = (Owned){STORE_CREATOR, subscription->id.key, subscription->name,
						 subscription->name, subscription->creator};
		all = lappend(all, owned);
	}
	return list_concat(all, owner_list_jobs());
}

static bool
is_missing(const StoredRole *role, const char *name)
{
	return stored_role_missing_name(role) != NULL && strcmp(role->name, name) == 0;
}

static int64
adopt_grants(const char *missing_role, Oid heir)
{
	int64 count = 0;

	foreach_ptr (const Permission, grant, permission_read_all())
	{
		if (is_missing(&grant->role, missing_role) &&
			permission_change(grant->pattern, &grant->role, 0, RIGHT_ALL, true))
		{
			permission_change(grant->pattern, &(StoredRole){heir}, grant->rights, 0, true);
			count++;
		}
	}
	return count;
}

int64
ownership_adopt(const char *missing_role, const char *role)
{
	Oid heir = role == NULL ? GetUserId() : get_role_oid(role, true);
	int64 count = 0;

	if (!OidIsValid(heir))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("role \"%s\" does not exist", role),
				errhint("Create it first. Give the name as pg_roles shows it, with no quotes."));

	/* A handler would run as that role. */
	check_can_set_role(GetUserId(), heir);

	foreach_ptr (const Owned, owned, ownership_list())
		if (is_missing(&owned->owner, missing_role))
			count += owned->table == STORE_CREATOR ? subscription_change_owner(owned, heir, NULL)
												   : owner_change_job(owned, heir, true);
	connection_announce_jobs();
	return count + adopt_grants(missing_role, heir);
}

/* Gives NULL if the role owns nothing. */
static char *
describe_owned(Oid role)
{
	StringInfoData list;
	int count = 0;

	initStringInfo(&list);
	foreach_ptr (const Owned, owned, ownership_list())
		if (stored_role_id(&owned->owner) == role && count++ < MAX_LISTED)
			appendStringInfo(&list, "%s%s \"%s\"", count > 1 ? ", " : "", owner_noun(owned->table),
							 owned->name);
	if (count > MAX_LISTED)
		appendStringInfo(&list, " and %d more", count - MAX_LISTED);
	return count > 0 ? list.data : NULL;
}

/* Anchors can outlast their rows, if SQL or logical replication has deleted those. */
void
ownership_check_drop(Oid role)
{
	List *anchors = anchor_list(role);
	const char *name = GetUserNameFromId(role, false);
	const char *owned = anchors == NIL ? NULL : describe_owned(role);
	ListCell *cell;

	if (owned != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop what role \"%s\" owns in jmsq: %s", name, owned),
				errhint("As a superuser, run REASSIGN OWNED BY %s TO another role first. Or remove "
						"them with jmsq.unsubscribe, jmsq.unschedule and jmsq.unhandle.",
						quote_identifier(name)));
	foreach (cell, anchors)
		anchor_drop(lfirst(cell));
}

static bool
has_rights_for(Oid role, const Owned *owned)
{
	int needed = owned->table == STORE_SCHEDULE ? RIGHTS_OF_SCHEDULE : RIGHTS_OF_HANDLER;
	const Destination *subscription;
	const char *reach;

	if (owned->table != STORE_CREATOR)
		return (rights_on(role, owned->destination) & needed) == needed;
	subscription = resolve_key(owned->key);
	if (subscription == NULL)
		return true;
	reach = reach_of_role(role, subscription->topic);
	return strcmp(reach_join(reach, reach_of(subscription)), reach) == 0;
}

static bool
may_run(const Owned *job)
{
	return stored_role_keeps_rights(&job->owner) ||
		   has_rights_for(stored_role_id(&job->owner), job);
}

/*
 * The server would give an anchor only to a role that may create objects in jmsq's schema, so they
 * change hands before it looks.  Passing rights on is granting them, which not everybody may do.
 * A job that has lost its rights has none to pass on, which a moved anchor alone could not tell.
 */
void
ownership_reassign(Oid role, Oid heir)
{
	bool may_grant;

	if (role == heir || anchor_list(role) == NIL)
		return;

	/* A logical subscriber's rows are the publisher's, so only the anchors move. */
	connection_begin_read();
	if (superuser() && replica_is_subscriber())
		return;
	connection_begin_write("REASSIGN OWNED");
	check_can_set_role(GetUserId(), heir);
	reach_prepare(heir);
	may_grant = rights_is_administrator(GetUserId());

	foreach_ptr (const Owned, owned, ownership_list())
	{
		if (stored_role_id(&owned->owner) != role)
			continue;
		if (!may_grant && !has_rights_for(heir, owned))
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" lacks rights to take over what role \"%s\" owns in jmsq: %s",
					   GetUserNameFromId(heir, false), GetUserNameFromId(role, false),
					   describe_owned(role)),
				errhint("Grant it the same patterns with jmsq.grant, or have a superuser or the "
						"database's owner run this command."));
		if (owned->table == STORE_CREATOR)
			subscription_change_owner(owned, heir, NULL);
		else
			owner_change_job(owned, heir,
							 (may_grant && may_run(owned)) || owner_owns_database(heir));
	}
	connection_announce_jobs();
}

void
ownership_record_all(void)
{
	foreach_ptr (const Owned, owned, ownership_list())
	{
		Oid role = stored_role_id(&owned->owner);

		if (!rights_role_exists(role) || owned->owner.name[0] != '\0')
			continue;
		if (owned->table == STORE_CREATOR)
			subscription_change_owner(owned, role,
									  reach_of_role(role, resolve_key(owned->key)->topic));
		else
			owner_change_job(owned, role, owned->owner.keeps_rights || owner_owns_database(role));
	}
}
