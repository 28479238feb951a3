/*
 * updating.c
 *	  What the update script asks of the library.
 */
#include "postgres.h"

#include "api/args.h"
#include "session/connection.h"
#include "session/effects.h"

SQL_FUNCTION(jmsq_begin_update);

/* Each update script calls this.  It may rewrite rows, so hints start again. */
Datum
jmsq_begin_update(PG_FUNCTION_ARGS)
{
	connection_attach();
	effects_distrust_hints();
	PG_RETURN_VOID();
}
