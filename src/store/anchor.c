/*
 * anchor.c
 *	  Catalog objects through which the server sees that a role owns something in jmsq.
 *
 * The server knows nothing of a role's id in a row, and tells an extension of neither DROP ROLE nor
 * REASSIGN OWNED.  So each durable subscription, schedule and handler has an anchor, which is named
 * after it and belongs to its owner.  DROP ROLE is then refused with that name, and REASSIGN OWNED
 * gives the anchor away.  Whoever owns the anchor owns the thing.
 *
 * An anchor is an encoding conversion.  One that is not a default does nothing, nothing can depend
 * on it, and making it takes no lock that another transaction would wait for.  It is a member of
 * the extension, so its owner cannot drop it and pg_dump leaves it out; pg_upgrade carries it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_extension.h"
#include "commands/comment.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "store/anchor.h"
#include "store/store.h"

/* A handler's process runs as its owner, and must be replaced when that changes. */
static void
on_conversion_change(Datum arg, int cache, uint32 hash)
{
	store_advance_generation(STORE_HANDLER);
}

void
anchor_initialize(void)
{
	CacheRegisterSyscacheCallback(CONNAMENSP, on_conversion_change, (Datum) 0);
}

static Oid
home(void)
{
	return get_namespace_oid("jmsq", true);
}

static HeapTuple
find(const char *name)
{
	return SearchSysCache2(CONNAMENSP, CStringGetDatum(name), ObjectIdGetDatum(home()));
}

Oid
anchor_owner(const char *name)
{
	HeapTuple tuple = find(name);
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_conversion) GETSTRUCT(tuple))->conowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* performDeletion() refuses a member of an extension, and would keep a lock for each anchor. */
void
anchor_drop(const char *name)
{
	Relation catalog = table_open(ConversionRelationId, RowExclusiveLock);
	HeapTuple tuple = find(name);

	if (HeapTupleIsValid(tuple))
	{
		Oid anchor = ((Form_pg_conversion) GETSTRUCT(tuple))->oid;

		CatalogTupleDelete(catalog, &tuple->t_self);
		ReleaseSysCache(tuple);
		deleteDependencyRecordsFor(ConversionRelationId, anchor, false);
		deleteSharedDependencyRecordsFor(ConversionRelationId, anchor, 0);
		DeleteComments(anchor, ConversionRelationId, 0);
		CommandCounterIncrement();
	}
	table_close(catalog, RowExclusiveLock);
}

void
anchor_set(const char *name, Oid role)
{
	ObjectAddress anchor;
	ObjectAddress extension;

	AcceptInvalidationMessages();
	if (anchor_owner(name) == role)
		return;
	anchor_drop(name);
	anchor = ConversionCreate(name, home(), role, PG_LATIN1, PG_UTF8, F_ISO8859_1_TO_UTF8, false);

	/* In the update script, the server has done this. */
	ObjectAddressSet(extension, ExtensionRelationId, get_extension_oid("jmsq", false));
	if (!creating_extension)
		recordDependencyOn(&anchor, &extension, DEPENDENCY_EXTENSION);
	CommandCounterIncrement();
}

List *
anchor_list(Oid role)
{
	Relation catalog = table_open(ConversionRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	Oid schema = home();
	List *names = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_conversion conversion = (Form_pg_conversion) GETSTRUCT(tuple);

		if (conversion->connamespace == schema && conversion->conowner == role &&
			OidIsValid(getExtensionOfObject(ConversionRelationId, conversion->oid)))
			names = lappend(names, pstrdup(NameStr(conversion->conname)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return names;
}
