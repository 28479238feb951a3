/*
 * copying.c
 *	  Refuses a tool that rebuilds the message table by logical decoding, as pg_squeeze does.
 *
 * Decoding does not show what is written in place, so such a copy would take back the holds and
 * counts that were written while it was made.  The tool runs no DDL and fires no trigger.  But it
 * must rebuild the indexes, for which the server simplifies their predicates.  So one predicate is
 * a call, and the function that simplifies it looks whether this process is decoding.
 *
 * What comes out is a plain IS NOT NULL, so no row pays for the call, and nobody needs EXECUTE.
 */
#include "postgres.h"

#include "nodes/supportnodes.h"
#include "replication/slot.h"
#include "replication/walsender.h"

#include "api/args.h"
#include "base/errors.h"

SQL_FUNCTION(jmsq_refuse_decoded_copy);

Datum
jmsq_refuse_decoded_copy(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);
	NullTest *test;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	if (MyReplicationSlot != NULL && SlotIsLogical(MyReplicationSlot) && !am_walsender)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("cannot rebuild \"jmsq.stored_message\" by logical decoding"),
				errdetail("That would lose holds and delivery counts, which change in place."),
				errhint("Instead of pg_squeeze, run VACUUM FULL or REINDEX TABLE CONCURRENTLY."));

	test = makeNode(NullTest);
	test->arg = linitial(((SupportRequestSimplify *) request)->fcall->args);
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	PG_RETURN_POINTER(test);
}
