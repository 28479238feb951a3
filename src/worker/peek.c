/*
 * peek.c
 *	  Tells from outside a database whether it may have jmsq.
 *
 * A worker must not connect just to find out.  Test suites end all of a database's processes before
 * they drop it, which fails for an owner who is no superuser if it meets a worker.
 *
 * So this reads the pages of that database's pg_extension, as CREATE DATABASE does a template's
 * pg_class.  A dead or uncommitted row counts, and so does a catalog that has been rewritten into
 * another file.  A wrong "yes" only costs a worker's visit.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "worker/peek.h"

static bool
block_names_jmsq(RelFileLocator file, BlockNumber block)
{
	Buffer buffer = ReadBufferWithoutRelcache(file, MAIN_FORKNUM, block, RBM_NORMAL, NULL, true);
	const char *page = BufferGetPage(buffer);
	bool found = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (size_t at = 0; at + sizeof("jmsq") <= BLCKSZ && !found; at += ALIGNOF_INT)
		found = memcmp(page + at, "jmsq", sizeof("jmsq")) == 0;
	UnlockReleaseBuffer(buffer);
	return found;
}

static bool
catalog_may_name_jmsq(Oid tablespace, Oid database)
{
	RelFileLocator file = {tablespace, database, ExtensionRelationId};
	SMgrRelation storage;
	BlockNumber blocks;
	bool found = false;
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, database, ExtensionRelationId);
	if (LockAcquire(&tag, AccessShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	storage = smgropen(file, INVALID_PROC_NUMBER);
	blocks = smgrexists(storage, MAIN_FORKNUM) ? smgrnblocks(storage, MAIN_FORKNUM) : 0;
	for (BlockNumber block = 0; block < blocks && !found; block++)
		found = block_names_jmsq(file, block);
	smgrclose(storage);
	return found || blocks == 0;
}

bool
peek_may_have_jmsq(Oid database)
{
	HeapTuple tuple = SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database row = tuple != NULL ? (Form_pg_database) GETSTRUCT(tuple) : NULL;

	/* A limit below -1 marks one whose drop was interrupted. */
	return row != NULL && row->datconnlimit >= -1 &&
		   catalog_may_name_jmsq(row->dattablespace, database);
}
