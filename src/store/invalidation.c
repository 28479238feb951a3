/*
 * invalidation.c
 *	  Tells every connection's cache that what is stored under one key has changed.
 *
 * It travels as a relcache invalidation, because that follows its transaction through savepoints
 * and PREPARE, and reaches standbys.  To invalidate the table would empty every cache and have each
 * sender rebuild the table's relcache entry.  So the message names an OID that is made from the
 * key.  The server ignores an OID that it does not know.  Should a relation have that one, its
 * entry is rebuilt needlessly, and nothing else happens.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "store/invalidation.h"
#include "store/store.h"

/* Few clusters get as far as these OIDs. */
#define FIRST_TAG 0x80000000U

Oid
invalidation_tag(int64 key)
{
	return FIRST_TAG | (uint32) ((uint64) key >> 32);
}

void
invalidation_announce_creation(int64 key)
{
	HeapTuple model = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(store_installation()));

	if (!HeapTupleIsValid(model))
		elog(ERROR, "cache lookup failed for jmsq's message table");
	((Form_pg_class) GETSTRUCT(model))->oid = invalidation_tag(key);
	CacheInvalidateRelcacheByTuple(model);
	heap_freetuple(model);
	CommandCounterIncrement();
}

void
invalidation_send_now(Oid relation)
{
	SharedInvalidationMessage message = {
		.rc = {.id = SHAREDINVALRELCACHE_ID, .dbId = MyDatabaseId, .relId = relation}};

	SendSharedInvalidMessages(&message, 1);
}

void
invalidation_announce_change(int64 key)
{
	invalidation_announce_creation(key);
	invalidation_send_now(invalidation_tag(key));
}
