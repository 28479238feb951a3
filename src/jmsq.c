/*
 * jmsq.c
 *	  Loads the library.  src/README.md explains the design.
 */
#include "postgres.h"

#include "fmgr.h"

#include "base/settings.h"
#include "session/connection.h"
#include "session/rights.h"
#include "session/transaction.h"
#include "shmem/segment.h"
#include "store/anchor.h"
#include "store/store.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void);
#endif

void
_PG_init(void)
{
	settings_define();
	segment_initialize();
	store_initialize();
	anchor_initialize();
	rights_initialize();
	transaction_initialize();
	connection_initialize();
	launcher_initialize();
}
