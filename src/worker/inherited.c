/*
 * inherited.c
 *	  Transactions that were prepared before the worker started.
 *
 * A restart forgets which queues they will change, and maintenance cannot see all of their work: it
 * reads no delayed row, for one.  So a sweep of every queue follows the end of each.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "executor/spi.h"
#include "storage/procarray.h"

#include "base/duration.h"
#include "shmem/worker_state.h"
#include "worker/inherited.h"
#include "worker/step.h"

static bool has_looked = false;
static List *xids = NIL; /* in TopMemoryContext */

void
inherited_find(void)
{
	if (has_looked || max_prepared_xacts == 0)
		return;
	SPI_connect();
	SPI_execute("SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()",
				true, 0);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		bool is_null;
		TransactionId xid = DatumGetTransactionId(
			SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &is_null));

		xids = step_append_copy(xids, &xid, sizeof(xid));
	}
	SPI_finish();
	has_looked = true;
}

static void
forget_ended(void)
{
	ListCell *cell;

	foreach (cell, xids)
	{
		TransactionId *xid = lfirst(cell);

		if (TransactionIdIsInProgress(*xid))
			continue;
		xids = foreach_delete_current(xids, cell);
		pfree(xid);
		worker_state_plan(TASK_SWEEP, TIME_PAST);
	}
}

void
inherited_watch(void)
{
	if (xids != NIL)
		step_try(forget_ended, "watching prepared transactions");
}
