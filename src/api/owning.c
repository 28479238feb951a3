/*
 * owning.c
 *	  The SQL function adopt, and the triggers that follow who owns what.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "api/args.h"
#include "api/result.h"
#include "base/compat.h"
#include "ops/ownership.h"
#include "session/connection.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "store/guard.h"

SQL_FUNCTION(jmsq_anchor_owner);
SQL_FUNCTION(jmsq_guard_owners);
SQL_FUNCTION(jmsq_record_owners);
SQL_FUNCTION(jmsq_adopt);
SQL_FUNCTION(jmsq_missing_roles);

PGDLLEXPORT void jmsq_guard_reassign(const ReassignOwnedStmt *command);

Datum
jmsq_anchor_owner(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) ||
		!TRIGGER_FIRED_BEFORE(trigger->tg_event) || !TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be fired before each row is inserted"));
	guard_require_member(RelationGetRelid(trigger->tg_relation),
						 RelationGetRelationName(trigger->tg_relation));
	return PointerGetDatum(owner_anchor_row(trigger->tg_relation, trigger->tg_trigtuple));
}

/* The command itself refuses a user who may not run it, who is told no names here. */
Datum
jmsq_guard_owners(PG_FUNCTION_ARGS)
{
	const EventTriggerData *trigger = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo) || !IsA(trigger->parsetree, DropOwnedStmt))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function must be fired before DROP OWNED"));
	foreach_ptr (const RoleSpec, spec, ((DropOwnedStmt *) trigger->parsetree)->roles)
	{
		Oid role = get_rolespec_oid(spec, false);

		if (has_privs_of_role(GetUserId(), role))
			ownership_check_drop(role);
	}
	PG_RETURN_VOID();
}

/* REASSIGN OWNED fires no event trigger, so jmsq_login.c calls this before it runs. */
void
jmsq_guard_reassign(const ReassignOwnedStmt *command)
{
	Oid heir = get_rolespec_oid(command->newrole, false);

	foreach_ptr (const RoleSpec, spec, command->roles)
	{
		Oid role = get_rolespec_oid(spec, false);

		if (has_privs_of_role(GetUserId(), role) && has_privs_of_role(GetUserId(), heir))
			ownership_reassign(role, heir);
	}
}

Datum
jmsq_record_owners(PG_FUNCTION_ARGS)
{
	connection_attach();
	ownership_record_all();
	PG_RETURN_VOID();
}

Datum
jmsq_adopt(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.adopt()");
	transaction_confirm_durably();
	rights_require_administrator("adopt what a missing role had");
	arg_require(fcinfo, 0, "missing_role");
	PG_RETURN_INT64(ownership_adopt(arg_string(fcinfo, 0, "missing_role", MAX_HEADER_BYTES),
									arg_string(fcinfo, 1, "role", MAX_HEADER_BYTES)));
}

static void
add_if_missing(ResultSet *result, const StoredRole *role, const char *kind, const char *name)
{
	if (stored_role_missing_name(role) == NULL ||
		!(rights_is_administrator(GetUserId()) || rights_may_monitor()))
		return;
	result_add_string(result, role->name);
	result_add_string(result, kind);
	result_add_string(result, name);
	result_end_row(result);
}

Datum
jmsq_missing_roles(PG_FUNCTION_ARGS)
{
	ResultSet result;

	connection_begin_read();
	result_begin(&result, fcinfo);
	foreach_ptr (const Owned, owned, ownership_list())
		add_if_missing(&result, &owned->owner, owner_noun(owned->table), owned->name);
	foreach_ptr (const Permission, grant, permission_read_all())
		add_if_missing(&result, &grant->role, "grant on", grant->pattern);
	return (Datum) 0;
}
