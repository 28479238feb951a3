/*
 * owner.h
 *	  The owners of durable subscriptions, schedules and handlers.
 */
#ifndef JMSQ_OWNER_H
#define JMSQ_OWNER_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "store/schema.h"
#include "store/stored_role.h"

/* Something that has an owner. */
typedef struct Owned
{
	StoreId table; /* STORE_CREATOR, STORE_SCHEDULE or STORE_HANDLER */
	int64 key;
	const char *name;		 /* NULL for a subscription that was restored from release 1.1 */
	const char *destination; /* of a schedule or handler */
	StoredRole owner;
} Owned;

/* "subscription", "schedule" or "handler" */
extern const char *owner_noun(StoreId table);

extern bool owner_owns_database(Oid role);

/*
 * Gives what to store as the thing's new owner, and anchors it to that role in place of the last.
 * The caller has made sure that no other transaction is changing the thing.
 */
extern StoredRole owner_assign(const Owned *owned, Oid role);

/* For a thing that is being deleted. */
extern void owner_release(const StoredRole *owner);

/* Anchors a row that SQL is about to insert.  Gives the row to insert. */
extern HeapTuple owner_anchor_row(Relation rel, HeapTuple tuple);

/* All schedules and handlers, as pointers to Owned. */
extern List *owner_list_jobs(void);

/* Takes the key's brief lock, once no other transaction is changing its rows, and gives those. */
extern List *owner_lock_job(StoreId table, int64 key);

/*
 * Stores another owner for a schedule or handler, and changes nothing else.  Gives false if it has
 * been changed since it was listed.
 */
extern bool owner_change_job(const Owned *job, Oid role, bool keeps_rights);

#endif
