/*
 * launcher.c
 *	  The background process that starts a database's worker again when a client comes back.
 *
 * A worker leaves with its database's last client, and a later client that only runs LISTEN makes
 * no call that would start another.  The launcher, one for the cluster, watches for such clients.
 *It connects to no database, and leaves when it has none to watch or a worker needs its slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"

#include "base/compat.h"
#include "shmem/agenda.h"

#define WATCH_INTERVAL_MS 250

PGDLLEXPORT void jmsq_sentry_main(Datum argument);

static void
on_launcher_exit(int code, Datum argument)
{
	agenda_leave_watch();
}

void
jmsq_sentry_main(Datum argument)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	segment_attach();
	before_shmem_exit(on_launcher_exit, (Datum) 0);

	while (agenda_watch())
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 WATCH_INTERVAL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}
