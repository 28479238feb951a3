/*
 * installing.c
 *	  The function that the install and update scripts call last.
 */
#include "postgres.h"

#include "api/args.h"
#include "worker/autostart.h"

SQL_FUNCTION(jmsq_finish_at_commit);

Datum
jmsq_finish_at_commit(PG_FUNCTION_ARGS)
{
	autostart_arrange_at_commit();
	PG_RETURN_VOID();
}
