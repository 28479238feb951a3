/*
 * presence.h
 *	  The locks by which a new connection learns whether its database has a worker.
 *
 * jmsq_login.c has no access to jmsq's shared memory, so it asks the lock manager.  Its library can
 * be of another release than the worker's, so these tags never change.
 */
#ifndef JMSQ_PRESENCE_H
#define JMSQ_PRESENCE_H

#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/lock.h"

typedef enum PresenceLock
{
	PRESENCE_WORKER = 0x4A01, /* a worker has it in ShareLock mode */
	PRESENCE_STARTER = 0x4A02 /* one connection at a time looks for a worker, and starts it */
} PresenceLock;

static inline LOCKTAG
presence_tag(PresenceLock lock)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, lock);
	return tag;
}

#endif
