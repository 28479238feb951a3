/*
 * database_lock.c
 *	  Tells the worker when a command needs its database to itself.
 *
 * DROP DATABASE, CREATE DATABASE ... TEMPLATE and ALTER DATABASE ... RENAME or SET TABLESPACE lock
 * the database, and then fail if any process is connected to it.  FORCE does not help an owner who
 * is no superuser, who may end neither the worker nor another role's handler.
 *
 * So the worker holds a lock that conflicts with theirs and with no other, from before it connects
 * until after it has disconnected.  When it finds such a command waiting, it ends the handlers'
 * processes and exits.  The command then meets no process of jmsq's at all.
 *
 * The abort of a transaction frees the lock too, which is why step.c uses subtransactions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "base/presence.h"
#include "worker/database_lock.h"
#include "worker/step.h"

/* This is also what a connection takes while it starts. */
#define OUR_MODE RowExclusiveLock

static bool is_claim_valid;

static LOCKTAG
make_tag(Oid database)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
	return tag;
}

bool
database_lock_try(Oid database)
{
	LOCKTAG tag = make_tag(database);

	return LockAcquire(&tag, OUR_MODE, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

void
database_lock_show_presence(void)
{
	LOCKTAG tag = presence_tag(PRESENCE_WORKER);

	LockAcquire(&tag, ShareLock, true, false);
}

void
database_lock_release(void)
{
	LockReleaseSession(DEFAULT_LOCKMETHOD);
}

static void
release_at_exit(int code, Datum argument)
{
	database_lock_release();
}

void
database_lock_initialize(void)
{
	on_shmem_exit(release_at_exit, (Datum) 0);
}

static bool
conflicts(const LockInstanceData *lock)
{
	return lock->waitLockMode >= ShareLock || lock->holdMask >= LOCKBIT_ON(ShareLock);
}

/* Anyone may copy a template.  The login role can have become the owner by SET ROLE. */
static bool
may_claim(Oid role)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	Form_pg_database database;
	bool may;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	database = (Form_pg_database) GETSTRUCT(tuple);
	may = !OidIsValid(role) || database->datistemplate || is_member_of_role(role, database->datdba);
	ReleaseSysCache(tuple);
	return may;
}

/* The commands check rights only once they have the lock.  Not everyone may interrupt handlers. */
static void
check_claim(void)
{
	LOCKTAG tag = make_tag(MyDatabaseId);
	const LockData *locks = GetLockStatusData();
	bool is_valid = false;

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];
		const PGPROC *claimant;

		if (memcmp(&lock->locktag, &tag, sizeof(tag)) != 0 || !conflicts(lock))
			continue;
		claimant = BackendPidGetProc(lock->pid);
		is_valid |= claimant != NULL && may_claim(claimant->roleId);
	}
	is_claim_valid = is_valid;
}

static bool
has_waiters(void)
{
	LOCKTAG tag = make_tag(MyDatabaseId);

	return LockHasWaiters(&tag, OUR_MODE, true);
}

bool
database_lock_is_in_the_way(void)
{
	return database_lock_try(MyDatabaseId) && has_waiters();
}

bool
database_lock_is_wanted(void)
{
	if (database_lock_try(MyDatabaseId) && !has_waiters())
		return false;

	is_claim_valid = true;
	step_try_without_extension(check_claim, "making way");
	if (!is_claim_valid)
		database_lock_release();
	return is_claim_valid;
}
