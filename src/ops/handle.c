/*
 * handle.c
 *	  Sets and removes handlers, and judges whether one can run.
 *
 * A handler names its function, and so outlives a restore, or a migration that drops the function
 * and makes it again.  The name alone is not trusted: another role could make a function of that
 * name, and have it run with the rights of the handler's owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/name.h"
#include "destination/create.h"
#include "destination/resolve.h"
#include "message/filter.h"
#include "ops/handle.h"
#include "session/connection.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "shmem/runner_slot.h"
#include "tables/job_home.h"

Oid
handle_message_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("message"),
						   ObjectIdGetDatum(get_namespace_oid("jmsq", false)));
}

static bool
has_handler_form(const FormData_pg_proc *function)
{
	return function->prokind == PROKIND_FUNCTION && !function->proretset &&
		   function->pronargs == 1 && function->proargtypes.values[0] == handle_message_type();
}

static bool
may_execute(const FormData_pg_proc *function, Oid role)
{
	return object_aclcheck(ProcedureRelationId, function->oid, role, ACL_EXECUTE) == ACLCHECK_OK &&
		   object_aclcheck(NamespaceRelationId, function->pronamespace, role, ACL_USAGE) ==
			   ACLCHECK_OK;
}

static void
name_function(Handler *handler, Oid oid)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid));
	Form_pg_proc function;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function with OID %u does not exist", oid),
				errhint("Give the name of a function that takes one jmsq.message."));
	function = (Form_pg_proc) GETSTRUCT(tuple);
	if (!has_handler_form(function))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s cannot be a handler", format_procedure(oid)),
				errhint("Use a function that takes one jmsq.message and returns no set."));
	if (isAnyTempNamespace(function->pronamespace))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("temporary function %s cannot be a handler", format_procedure(oid)),
				errhint("A handler runs in another process. Create it in an ordinary schema."));
	if (!may_execute(function, handler->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for function %s", NameStr(function->proname)),
				errhint("A handler's owner needs EXECUTE on it, and USAGE on its schema."));

	handler->function_schema = get_namespace_name(function->pronamespace);
	handler->function_name = NameStr(function->proname);
	handler->function_owner = GetUserNameFromId(function->proowner, false);
	handler->function_role = function->proowner;
}

static void
check_destination(const Handler *handler)
{
	const char *name = handler->destination;
	const Destination *queue = resolve_queue(name, RIGHT_RECEIVE);

	if (queue == NULL)
		queue = create_to_manage(name, CREATE_QUEUE, NULL);
	if (queue->transient)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("\"%s\" ends with its connections, so it cannot have a handler", name),
				errhint("Use a queue or a durable subscription."));
	rights_require(name, RIGHT_MANAGE);
	if (!queue->shared && handler->workers > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("subscription \"%s\" is not shared, so it can have only one worker", name),
				errhint("Leave workers out, or subscribe with shared => true."));
}

static bool
finish(bool has_changed)
{
	if (has_changed)
		connection_announce_jobs();
	else
		transaction_confirm_durably();
	return has_changed;
}

bool
handle_set(Handler *request, Oid function)
{
	const Handler *current;
	bool has_changed;

	request->queue = name_key(request->destination);
	request->owner = GetUserId();
	if (filter_accept(request->selector) == NULL)
		request->selector = NULL;
	check_destination(request);
	name_function(request, function);

	/* The same selector in another spelling is no change. */
	current = handler_read(request->queue);
	if (current != NULL && filter_is_same(current->selector, request->selector))
		request->selector = current->selector;
	has_changed = handler_set(request->queue, request);
	return finish(job_home_claim(request->queue) || has_changed);
}

bool
handle_remove(const char *destination)
{
	QueueKey queue = name_key(destination);
	bool has_changed;

	rights_require(destination, RIGHT_MANAGE);
	has_changed = handler_set(queue, NULL);
	job_home_forget(queue);
	return finish(has_changed);
}

/* A role that has gone, or that a restore lacked, may have been made again under its name. */
static const char *
trusted_name(const Handler *handler)
{
	const char *name = GetUserNameFromId(handler->function_role, true);

	return name != NULL ? name : handler->function_owner;
}

static bool
is_trusted(const Handler *handler, Oid function_owner)
{
	return function_owner == handler->owner || superuser_arg(function_owner) ||
		   function_owner == get_role_oid(trusted_name(handler), true);
}

static HandlerVerdict
judge_function(const Handler *handler)
{
	Oid type = handle_message_type();
	HeapTuple tuple =
		SearchSysCacheCopy3(PROCNAMEARGSNSP, CStringGetDatum(handler->function_name),
							PointerGetDatum(buildoidvector(&type, 1)),
							ObjectIdGetDatum(get_namespace_oid(handler->function_schema, true)));
	Form_pg_proc function = HeapTupleIsValid(tuple) ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;

	if (function == NULL || !has_handler_form(function))
		return (HandlerVerdict){
			InvalidOid,
			psprintf("Its function %s no longer exists.",
					 quote_qualified_identifier(handler->function_schema, handler->function_name)),
			"Create the function again, or call jmsq.handle with another."};
	if (!is_trusted(handler, function->proowner))
		return (HandlerVerdict){
			function->oid,
			psprintf("Its function %s now belongs to another role, \"%s\" and not \"%s\".",
					 format_procedure_qualified(function->oid),
					 GetUserNameFromId(function->proowner, false), trusted_name(handler)),
			"Check what the function does, then call jmsq.handle again."};
	if (!may_execute(function, handler->owner))
		return (HandlerVerdict){function->oid,
								psprintf("Its owner has no permission to execute the function %s.",
										 format_procedure_qualified(function->oid)),
								"Grant EXECUTE on the function, and USAGE on its schema."};
	return (HandlerVerdict){function->oid};
}

static bool
judge_owner(const Handler *handler, HandlerVerdict *verdict)
{
	int missing = stored_role_keeps_rights(&handler->stored_owner)
					  ? 0
					  : RIGHTS_OF_HANDLER & ~rights_on(handler->owner, handler->destination);
	const char *role = missing == 0 ? NULL : GetUserNameFromId(handler->owner, true);
	const char *right = rights_name(missing & -missing);

	if (role != NULL)
	{
		verdict->problem = psprintf("Its owner \"%s\" has no %s right on the queue.", role, right);
		verdict->remedy =
			psprintf("Run jmsq.grant(%s, %s, '%s').", quote_literal_cstr(handler->destination),
					 quote_literal_cstr(role), right);
	}
	else if (missing != 0)
	{
		verdict->problem = "The role that owned it no longer exists.";
		verdict->remedy = "Call jmsq.handle again, as the role that it should run as.";
	}
	return missing == 0;
}

static bool
is_attached_to_client(const Destination *queue)
{
	if (resolve_is_attached_here(queue))
		return MyBackendType == B_BACKEND;
	return resolve_is_attached_elsewhere(queue) && runner_slot_count(queue->id.key) == 0;
}

/* A destination that has been dropped is no problem: it may be made again on first use. */
static void
judge_destination(const Handler *handler, HandlerVerdict *verdict)
{
	const Destination *queue = resolve_key(handler->queue);

	if (queue == NULL)
		return;
	if (queue->kind == KIND_TOPIC || queue->transient)
	{
		verdict->problem = "Its destination is no longer a queue or a durable subscription.";
		verdict->remedy = psprintf("Run jmsq.unhandle(%s).", quote_literal_cstr(queue->name));
	}
	else if (!queue->shared && is_attached_to_client(queue))
	{
		verdict->problem = "Its subscription is not shared, and belongs to another connection.";
		verdict->remedy = psprintf("Run jmsq.detach(%s) in that connection, or close it.",
								   quote_literal_cstr(queue->name));
	}
}

HandlerVerdict
handle_judge(const Handler *handler)
{
	HandlerVerdict verdict = judge_function(handler);

	if (judge_owner(handler, &verdict) && verdict.problem == NULL)
		judge_destination(handler, &verdict);
	return verdict;
}
