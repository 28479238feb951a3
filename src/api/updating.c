/*
 * updating.c
 *	  What the install and update scripts ask of the library.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "api/args.h"
#include "ops/outdated.h"
#include "ops/update_locks.h"
#include "session/connection.h"
#include "session/effects.h"
#include "shmem/launch.h"
#include "shmem/worker_directory.h"
#include "store/version.h"
#include "worker/autostart.h"

SQL_FUNCTION(jmsq_begin_script);
SQL_FUNCTION(jmsq_begin_update);
SQL_FUNCTION(jmsq_finish_at_commit);

/* The last transaction or subtransaction that ran an update. */
static TransactionId updater = InvalidTransactionId;

/*
 * Earlier libraries work until the update commits.  The signals go out before its locks are freed,
 * so whoever waits for one ends without another call.
 */
static void
on_transaction_event(XactEvent event, void *arg)
{
	static List *outdated = NIL;

	if (!TransactionIdIsValid(updater))
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		outdated = TransactionIdIsCurrentTransactionId(updater) ? outdated_list() : NIL;
		MemoryContextSwitchTo(caller);
		return;
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE)
	{
		outdated_end(outdated);

		/* A worker that has been waiting has dropped what was planned, or has had to leave. */
		worker_state_plan(TASK_SWEEP, TIME_PAST);
		if (launch_is_allowed())
			launch_worker(my_worker_state);
	}
	updater = InvalidTransactionId;
}

static void
begin_update(const List *relations)
{
	static bool has_callback = false;

	connection_attach();
	update_locks_acquire(relations);

	if (!has_callback)
		RegisterXactCallback(on_transaction_event, NULL);
	has_callback = true;
	updater = GetCurrentTransactionId();

	/* The script may rewrite rows.  Jobs go on whether or not a client follows. */
	effects_distrust_hints();
	connection_announce_jobs();
	if (launch_is_allowed())
		launch_ensure_worker();
}

/* The arguments are the version that the script makes, and the relations that there are so far. */
Datum
jmsq_begin_script(PG_FUNCTION_ARGS)
{
	List *relations = NIL;
	Datum *elements;
	int count;

	version_require_library(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), OIDOID, sizeof(Oid), true, TYPALIGN_INT, &elements,
					  NULL, &count);
	for (int i = 0; i < count; i++)
		relations = lappend_oid(relations, DatumGetObjectId(elements[i]));
	if (relations != NIL)
		begin_update(relations);
	PG_RETURN_VOID();
}

/* The released script from 1.0 to 1.1 calls this, to tell the library of 1.0 by its lack. */
Datum
jmsq_begin_update(PG_FUNCTION_ARGS)
{
	PG_RETURN_VOID();
}

/* The install and update scripts call this last. */
Datum
jmsq_finish_at_commit(PG_FUNCTION_ARGS)
{
	autostart_arrange_at_commit();
	PG_RETURN_VOID();
}
