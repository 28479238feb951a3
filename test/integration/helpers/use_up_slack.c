/*
 * use_up_slack.c
 *	  A library that, when it is loaded, takes all that is left of the server's main segment.
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/shmem.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	while (ShmemAllocNoError(1) != NULL)
		;
}
