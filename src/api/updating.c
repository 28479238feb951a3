/*
 * updating.c
 *	  What the update script asks of the library.
 */
#include "postgres.h"

#include "api/args.h"
#include "session/connection.h"

SQL_FUNCTION(jmsq_begin_update);

/* That an older library lacks this function is how the script recognises one. */
Datum
jmsq_begin_update(PG_FUNCTION_ARGS)
{
	connection_attach();
	PG_RETURN_VOID();
}
