/*
 * guard.c
 *	  Checks that a relation is jmsq's own, and that writing to it directly is safe.
 *
 * An event trigger refuses the commands that lead here.  These checks serve what was done before
 * there was one, and commands that fire none.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/errors.h"
#include "store/guard.h"

static bool
is_member(Oid catalog, Oid object)
{
	Oid extension = getExtensionOfObject(catalog, object);

	return OidIsValid(extension) && extension == get_extension_oid("jmsq", true);
}

/*
 * The owner of a schema can rename it, and put another in its place.  An index on a table there
 * would run that role's code as whoever writes a row, which may be the worker.
 */
void
guard_require_member(Oid relid, const char *name)
{
	if (!is_member(RelationRelationId, relid))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("relation \"jmsq.%s\" does not belong to the extension jmsq", name),
				errhint("If the extension's schema was renamed, give it its name back."));
}

static _Noreturn void
fail_trigger(Relation rel, const Trigger *trigger)
{
	bool is_constraint = trigger->tgisinternal && OidIsValid(trigger->tgconstraint);

	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			is_constraint
				? errmsg("constraint \"%s\" relies on triggers on table \"jmsq.%s\"",
						 get_constraint_name(trigger->tgconstraint), RelationGetRelationName(rel))
				: errmsg("table \"jmsq.%s\" has the trigger \"%s\"", RelationGetRelationName(rel),
						 trigger->tgname),
			errdetail("jmsq's writes fire no trigger, so it makes none while one is there."),
			is_constraint ? errhint("Drop the constraint.")
						  : errhint("Drop the trigger. Instead of pg_repack, run VACUUM FULL or "
									"REINDEX TABLE CONCURRENTLY."));
}

/*
 * CREATE TRIGGER conflicts with a writer's lock, which lasts until the writer's transaction ends.
 * So every write either commits before the trigger exists, or finds it here.
 */
void
guard_require_writable(Relation rel, bool unlogged)
{
	/* Reading the catalogs can rebuild the relcache entry. */
	TriggerDesc *triggers = CopyTriggerDesc(rel->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		if (!is_member(ProcedureRelationId, triggers->triggers[i].tgfoid))
			fail_trigger(rel, &triggers->triggers[i]);
	FreeTriggerDesc(triggers);

	if (!unlogged && !RelationIsPermanent(rel))
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("table \"jmsq.%s\" is unlogged, so a crash would empty it",
					   RelationGetRelationName(rel)),
				errhint("Run ALTER TABLE jmsq.%s SET LOGGED. For messages that a crash may take, "
						"send with persistent => false.",
						RelationGetRelationName(rel)));
}

bool
guard_has_disabled_trigger(Relation rel)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
		if (rel->trigdesc->triggers[i].tgenabled == TRIGGER_DISABLED)
			return true;
	return false;
}
