/*
 * outdated.c
 *	  Finds and ends the processes that have another build of the library than this one.
 *
 * Releases share no memory, so only the kernel knows who has which.  Installing replaces the
 * library's file, and a process keeps the one that it has mapped.  A system without Linux's /proc
 * finds nobody.  An outdated process is harmless there too, but fails until it is ended by hand.
 */
#include "postgres.h"

#include <signal.h>

#include "lib/stringinfo.h"
#include "common/string.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/fd.h"
#include "storage/proc.h"

#include "ops/outdated.h"

/* A line has the addresses, rights, offset, device, inode and path of a mapping. */
#define INODE_FIELD 4

/* The inode of the library that a process has loaded, or 0. */
static uint64
library_of(int pid)
{
	FILE *maps = AllocateFile(psprintf("/proc/%d/maps", pid), "r");
	uint64 inode = 0;
	StringInfoData line;

	if (maps == NULL)
		return 0;
	initStringInfo(&line);
	while (inode == 0 && pg_get_line_buf(maps, &line))
		if (strstr(line.data, "/jmsq" DLSUFFIX) != NULL)
		{
			const char *field = line.data;

			for (int i = 0; i < INODE_FIELD; i++)
				field += strcspn(field, " ") + 1;
			inode = strtoull(field, NULL, 10);
		}
	FreeFile(maps);
	pfree(line.data);
	return inode;
}

bool
outdated_is(int pid)
{
	uint64 library = library_of(pid);

	return library != 0 && library != library_of(MyProcPid);
}

/* Of any release. */
static bool
has_title(int pid, const char *title)
{
	const char *type = GetBackgroundWorkerTypeByPid(pid);

	return type != NULL && strcmp(type, title) == 0;
}

/* The launcher of an earlier release is not in the process array. */
static List *
list_processes(bool (*is_wanted)(int pid))
{
	List *pids = NIL;

	for (int i = 0; i < MaxBackends; i++)
	{
		const volatile PGPROC *process = GetPGProcByNumber(i);
		int pid = process->pid;

		if (pid != 0 && (process->databaseId == MyDatabaseId || has_title(pid, "jmsq sentry")) &&
			is_wanted(pid))
			pids = lappend_int(pids, pid);
	}
	return pids;
}

List *
outdated_list(void)
{
	return list_processes(outdated_is);
}

void
outdated_end(const List *pids)
{
	ListCell *cell;

	foreach (cell, pids)
		kill(lfirst_int(cell), SIGTERM);
}

static bool
is_worker(int pid)
{
	return has_title(pid, "jmsq worker");
}

void
outdated_end_worker(void)
{
	outdated_end(list_processes(is_worker));
}
