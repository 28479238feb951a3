/*
 * updating.c
 *	  What the update script asks of the library.
 */
#include "postgres.h"

#include "api/args.h"
#include "session/connection.h"
#include "session/effects.h"

SQL_FUNCTION(jmsq_begin_update);

/*
 * That an older library lacks this function is how the script recognises one.  Older libraries have
 * not kept up all that hints know on the new schema, so those start again.
 */
Datum
jmsq_begin_update(PG_FUNCTION_ARGS)
{
	connection_attach();
	effects_distrust_hints();
	connection_replace_old_processes();
	PG_RETURN_VOID();
}
