/*
 * guarding.c
 *	  Judges a DDL command that concerns one of jmsq's relations.
 *
 * The event trigger that finds such commands is written in PL/pgSQL, so that other DDL never loads
 * this library.  A command is refused unless it is known to be harmless.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "tcop/deparse_utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "api/args.h"
#include "base/compat.h"
#include "base/errors.h"
#include "lock/locks.h"
#include "session/connection.h"
#include "session/effects.h"
#include "store/schema.h"

SQL_FUNCTION(jmsq_check_command);

static _Noreturn void
refuse(Oid relation, const char *action, const char *reason, const char *remedy)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("cannot %s \"jmsq.%s\"", action, get_rel_name(relation)),
			errdetail("%s", reason), errhint("%s", remedy));
}

static _Noreturn void
refuse_change(Oid relation)
{
	refuse(relation, "change the definition of",
		   "The library and every dump rely on the definition that the extension gave it.",
		   "Storage parameters, the tablespace and the replica identity may be changed, and "
		   "indexes added. Keep other data in a table of your own.");
}

static bool
has_primary_key(Oid relation)
{
	Oid constraint;

	return get_primary_key_attnos(relation, false, &constraint) != NULL;
}

static bool
has_intended_persistence(Oid relation)
{
	const char *name = get_rel_name(relation);
	bool is_logged = get_rel_persistence(relation) == RELPERSISTENCE_PERMANENT;

	for (StoreId id = 0; id < STORE_COUNT; id++)
		if (table_names[id][true] != NULL && strcmp(table_names[id][true], name) == 0)
			return !is_logged;
	return is_logged;
}

/* This runs after the command, so what undoes an earlier mistake passes. */
static void
check_alteration(Oid relation, const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_SetRelOptions:
		case AT_ResetRelOptions:
		case AT_SetTableSpace:
		case AT_ClusterOn:
		case AT_DropCluster:
		case AT_ReplicaIdentity:
		case AT_SetStatistics:
		case AT_SetOptions:
		case AT_ResetOptions:
		case AT_SetCompression:
		case AT_SetStorage:
		case AT_DropInherit:
		case AT_DisableRowSecurity:
			break;
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
		case AT_EnableTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaTrig:
			/* Rows come and go unnoticed in between, and no scan saves a hint meanwhile. */
			connection_attach();
			effects_distrust_hints();
			if (command->subtype == AT_DisableTrigAll &&
				schema_awaits_restore(get_rel_name(relation)))
				lock_restore();
			break;
		case AT_ChangeOwner:
			if (!superuser_arg(get_rolespec_oid(command->newowner, false)))
				refuse(relation, "give an ordinary role",
					   "Its owner could have code run by jmsq's worker, as a superuser.",
					   "Give the role rights with jmsq.grant.");
			break;
		case AT_AddConstraint:
			if (castNode(Constraint, command->def)->contype != CONSTR_PRIMARY)
				refuse_change(relation);
			break;
		case AT_DropConstraint:
			if (!has_primary_key(relation))
				refuse_change(relation);
			break;
		case AT_SetLogged:
		case AT_SetUnLogged:
			if (!has_intended_persistence(relation))
				refuse(relation, "change the persistence of",
					   "What a crash keeps depends on which table a row is in.",
					   "For messages that a crash may take, send with persistent => false.");
			break;
		default:
			refuse_change(relation);
	}
}

/* The arguments are the relation, whether it is the command's own object, and the command. */
Datum
jmsq_check_command(PG_FUNCTION_ARGS)
{
	Oid relation = PG_GETARG_OID(0);
	Node *statement = ((CollectedCommand *) PG_GETARG_POINTER(2))->parsetree;

	if (IsA(statement, CreateTrigStmt) || IsA(statement, RuleStmt))
		refuse(relation, "put a trigger or rule on", "jmsq's writes would not fire it.",
			   "Instead of pg_repack, run VACUUM FULL or REINDEX TABLE CONCURRENTLY. To follow "
			   "what happens to messages, set retention_ms and read jmsq.history.");
	if (IsA(statement, RenameStmt) || IsA(statement, AlterObjectSchemaStmt))
		refuse_change(relation);
	if (!PG_GETARG_BOOL(1))
		refuse(relation, "tie another table to",
			   "jmsq's writes check no foreign key, and its reads see no other table's rows.",
			   "Keep a message's id in a plain bigint column.");

	if (IsA(statement, AlterTableStmt))
		foreach_ptr (const AlterTableCmd, command, ((AlterTableStmt *) statement)->cmds)
			check_alteration(relation, command);
	PG_RETURN_VOID();
}
