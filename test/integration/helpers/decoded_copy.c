/*
 * decoded_copy.c
 *	  The step of a rebuild by logical decoding at which jmsq refuses it: a process that has a slot
 *	  reads the definition of an index, to make the same on its copy.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "fmgr.h"
#include "replication/slot.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(copy_index_definition);

/* The arguments are the slot's name and the index. */
Datum
copy_index_definition(PG_FUNCTION_ARGS)
{
	Relation index = index_open(PG_GETARG_OID(1), AccessShareLock);

#if PG_VERSION_NUM >= 180000
	ReplicationSlotAcquire(NameStr(*PG_GETARG_NAME(0)), true, true);
#else
	ReplicationSlotAcquire(NameStr(*PG_GETARG_NAME(0)), true);
#endif
	BuildIndexInfo(index);
	ReplicationSlotRelease();
	index_close(index, AccessShareLock);
	PG_RETURN_VOID();
}
