/*
 * failure.c
 *	  Puts the error of a schedule's send or a handler's call in words, and says who is to blame.
 *
 * A SQLSTATE does not show that the server lacks something.  A function can raise any, a foreign
 * server's is passed on, and one message can ask for more than any server has.  A message that is
 * excused for such an error would come back for ever.  So the server is to blame only if it could
 * not provide FAIR_SHARE.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "mb/pg_wchar.h"

#include "worker/failure.h"

#define MAX_ERROR_BYTES 1000

/* Of memory or of disk space, for one attempt. */
#define FAIR_SHARE (64 * 1024 * 1024)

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

int64
failure_bytes_written(void)
{
	return (pgBufferUsage.shared_blks_dirtied + pgBufferUsage.local_blks_dirtied +
			pgBufferUsage.temp_blks_written) *
		   BLCKSZ;
}

static bool
lacks_memory(void)
{
	void *share = palloc_extended(FAIR_SHARE, MCXT_ALLOC_NO_OOM);

	if (share != NULL)
		pfree(share);
	return share == NULL;
}

/* Was it about this server's tables, temporary files, or records of transactions? */
static bool
is_from_storage(const ErrorData *error)
{
	static const char *const sources[] = {"md.c", "buffile.c", "fd.c", "slru.c"};

	for (size_t i = 0; error->filename != NULL && i < lengthof(sources); i++)
		if (strcmp(error->filename, sources[i]) == 0)
			return true;
	return false;
}

/* The server has no SQLSTATE for a file that a quota or a limit on its size keeps from growing. */
static bool
is_lack_of_disk(const ErrorData *error)
{
	int cause = error->saved_errno;

	if (error->sqlerrcode == ERRCODE_INTERNAL_ERROR)
		return cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
	return error->sqlerrcode == ERRCODE_DISK_FULL || error->sqlerrcode == ERRCODE_IO_ERROR ||
		   error->sqlerrcode == ERRCODE_INSUFFICIENT_RESOURCES;
}

bool
failure_is_the_servers(const ErrorData *error, int64 written_before)
{
	if (error->sqlerrcode == ERRCODE_OUT_OF_MEMORY)
		return lacks_memory();
	return is_from_storage(error) && is_lack_of_disk(error) &&
		   failure_bytes_written() - written_before < FAIR_SHARE;
}
