/*
 * failure.c
 *	  Puts the error of a schedule's send or a handler's call in words.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "worker/failure.h"

#define MAX_ERROR_BYTES 1000

char *
failure_describe(const ErrorData *error)
{
	int length = pg_mbcliplen(error->message, (int) strlen(error->message), MAX_ERROR_BYTES);

	return psprintf("%s: %.*s", unpack_sql_state(error->sqlerrcode), length, error->message);
}

char *
failure_conceal(const char *description)
{
	if (description == NULL)
		return NULL;
	return psprintf("%.5s: the text of the error takes the browse right", description);
}

/* The server has no SQLSTATE for a file that a quota or a limit on its size keeps from growing. */
bool
failure_is_the_servers(const ErrorData *error)
{
	switch (error->sqlerrcode)
	{
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_DISK_FULL:
		case ERRCODE_OUT_OF_MEMORY:
		case ERRCODE_IO_ERROR:
			return true;
		case ERRCODE_INTERNAL_ERROR:
			return (error->saved_errno == EDQUOT || error->saved_errno == EFBIG) &&
				   strcmp(error->filename, "md.c") == 0;
		default:
			return false;
	}
}
