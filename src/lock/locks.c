/*
 * locks.c
 *	  jmsq's heavyweight locks.
 *
 * They are advisory locks in classes that SQL cannot name, so they show in pg_locks, take part in
 * deadlock detection, and pass to a prepared transaction.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "base/compat.h"
#include "lock/locks.h"

/* These come after the classes of the brief locks. */
#define LOCK_DESTINATION 0x4A10
#define LOCK_ALL_DESTINATIONS 0x4A11
#define LOCK_MAINTENANCE 0x4A12
#define LOCK_QUEUE_ROWS 0x4A13
#define LOCK_RESTORE 0x4A14
#define LOCK_HISTORY 0x4A15
#define LOCK_GATE 0x4A16
#define LOCK_YIELDING 0x4A17
#define LOCK_TURN 0x4A18
#define LOCK_RIGHTS 0x4A1E
#define LOCK_WIDE_REMOVAL 0x4A1F

/*
 * The server's lock table is small.  A transaction keeps this many locks for use, and those of this
 * many removals.  A call that needs as many again takes one lock on all destinations instead.
 */
#define MAX_DESTINATION_LOCKS 64

/* A transaction's further subscriptions share a gate, whose key is no destination's. */
#define MAX_GATES 256
#define SHARED_GATE 1

#define SLOW_SENDER_MS 100
#define SLOW_SENDER_ROUNDS 5

#define EAGER_TRIES 4
#define PATIENT_TRIES 100
#define RETRY_USECS 50

/* A lock for use that is given up at the end of its call. */
typedef struct CallLock
{
	QueueKey key;
	int class;
	TransactionId owner; /* the subtransaction */
} CallLock;

/* What one transaction has done.  The counts do not fall when a subtransaction aborts. */
typedef struct Usage
{
	FullTransactionId xid;
	int kept_uses;
	int64 removals;
	int64 gates;
	int call_lock_count;
} Usage;

static Usage usage;
static CallLock call_locks[MAX_DESTINATION_LOCKS + 1];

static bool refuses_waits = false;

void
lock_refuse_waits(bool refuse)
{
	refuses_waits = refuse;
}

static _Noreturn void
fail_to_wait(void)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("another transaction, which is still open, is in the way"));
}

static LOCKTAG
make_tag(int class, int64 key)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) ((uint64) key >> 32), (uint32) key, class);
	return tag;
}

#ifdef USE_ASSERT_CHECKING
static int64 last_page;

/* Every receiver of the page would wait too.  A process claims one page at a time. */
static bool
has_claimed_page(void)
{
	LOCKTAG tag = make_tag(LOCK_PAGE, last_page);

	return lock_is_held_by_me(&tag, ExclusiveLock);
}
#endif

static LockAcquireResult
acquire(int class, int64 key, LOCKMODE mode, bool wait)
{
	LOCKTAG tag = make_tag(class, key);
	bool refuses = wait && refuses_waits && class >= LOCK_DESTINATION;
	LockAcquireResult result;

	Assert(!has_claimed_page());
#ifdef USE_ASSERT_CHECKING
	if (class == LOCK_PAGE)
		last_page = key;
#endif
	result = LockAcquire(&tag, mode, false, !wait || refuses);
	if (refuses && result == LOCKACQUIRE_NOT_AVAIL)
		fail_to_wait();
	return result;
}

static void
release(int class, int64 key, LOCKMODE mode)
{
	LOCKTAG tag = make_tag(class, key);

	LockRelease(&tag, mode, false);
}

/* In a mode that conflicts with this one. */
static bool
is_held_by_others(int class, int64 key, LOCKMODE mode)
{
	LOCKTAG tag = make_tag(class, key);
	int count;

	pfree(GetLockConflicts(&tag, mode, &count));
	return count > 0;
}

/*
 * The lock manager hands a lock to the first in line, even if that process is not running.  With
 * many receivers at the head of one queue, that makes a convoy, so they join the line only late.
 */
void
lock_briefly(BriefLock kind, int64 key)
{
	for (int tries = 0; tries < EAGER_TRIES + PATIENT_TRIES; tries++)
	{
		if (acquire(kind, key, ExclusiveLock, false) != LOCKACQUIRE_NOT_AVAIL)
			return;
		if (tries >= EAGER_TRIES)
			pg_usleep(RETRY_USECS);
	}
	acquire(kind, key, ExclusiveLock, true);
}

void
lock_release(BriefLock kind, int64 key)
{
	release(kind, key, ExclusiveLock);
}

void
lock_briefly_shared(BriefLock kind, int64 key)
{
	acquire(kind, key, ShareLock, true);
}

void
lock_release_shared(BriefLock kind, int64 key)
{
	release(kind, key, ShareLock);
}

/* Forgets the locks that the end of a transaction, or the abort of a subtransaction, has freed. */
static void
update_usage(FullTransactionId xid)
{
	if (!FullTransactionIdEquals(xid, usage.xid))
		usage = (Usage){.xid = xid};
	while (usage.call_lock_count > 0 &&
		   !TransactionIdIsCurrentTransactionId(call_locks[usage.call_lock_count - 1].owner))
		usage.call_lock_count--;
}

static void
acquire_for_call(int class, QueueKey key)
{
	TransactionId owner = GetCurrentTransactionId();

	if (acquire(class, key, RowExclusiveLock, true) == LOCKACQUIRE_OK)
		call_locks[usage.call_lock_count++] = (CallLock){key, class, owner};
	else
		release(class, key, RowExclusiveLock);
}

void
lock_destination_use(QueueKey key)
{
	update_usage(GetTopFullTransactionId());
	if (usage.kept_uses < MAX_DESTINATION_LOCKS)
		usage.kept_uses += acquire(LOCK_DESTINATION, key, RowExclusiveLock, true) == LOCKACQUIRE_OK;
	else if (usage.call_lock_count < MAX_DESTINATION_LOCKS)
		acquire_for_call(LOCK_DESTINATION, key);
	else if (usage.call_lock_count == MAX_DESTINATION_LOCKS)
		acquire_for_call(LOCK_ALL_DESTINATIONS, 0);
}

CallLocks
lock_begin_call(void)
{
	update_usage(GetTopFullTransactionIdIfAny());
	return usage.call_lock_count;
}

void
lock_end_call(CallLocks call)
{
	while (usage.call_lock_count > call)
	{
		const CallLock *lock = &call_locks[--usage.call_lock_count];

		if (lock->owner == GetCurrentTransactionIdIfAny())
			release(lock->class, lock->key, RowExclusiveLock);
	}
}

/* A lock is held once for each time that it was taken, by the subtransaction that took it. */
static void
release_all_uses(const LOCKTAG *tag)
{
	ResourceOwner caller = CurrentResourceOwner;
	LOCALLOCK *lock;

	LockAcquireExtended(tag, RowExclusiveLock, false, false, true, &lock, false);
	for (int64 count = lock->nLocks; count > 0; count--)
	{
		CurrentResourceOwner = lock->lockOwners[0].owner;
		LockRelease(tag, RowExclusiveLock, false);
	}
	CurrentResourceOwner = caller;
}

/* The server lists them, so that a send need not. */
void
lock_release_destination_uses(void)
{
	const LockData *all = GetLockStatusData();

	for (int i = 0; i < all->nelements; i++)
	{
		const LOCKTAG *tag = &all->locks[i].locktag;

		if (all->locks[i].pid == MyProcPid && tag->locktag_type == LOCKTAG_ADVISORY &&
			(tag->locktag_field4 == LOCK_DESTINATION ||
			 tag->locktag_field4 == LOCK_ALL_DESTINATIONS) &&
			lock_is_held_by_me(tag, RowExclusiveLock))
			release_all_uses(tag);
	}
	pfree(all->locks);
	usage.call_lock_count = 0;
}

/*
 * This waits for whole transactions, and another removal may let go of the lock in order to wait
 * for this one.  So it leaves that case to the lock's line.
 */
static void
wait_for_slow_holders(int class, int64 key)
{
	LOCKTAG tag = make_tag(class, key);

	/* Not for ever, since they may always overlap. */
	for (int round = 0; round < SLOW_SENDER_ROUNDS; round++)
	{
		TimestampTz start = GetCurrentTimestamp();

		if (is_held_by_others(class, key, RowShareLock))
			return;
		WaitForLockers(tag, ShareLock, false);
		if (class == LOCK_DESTINATION)
			WaitForLockers(make_tag(LOCK_ALL_DESTINATIONS, 0), ShareLock, false);
		if (!TimestampDifferenceExceeds(start, GetCurrentTimestamp(), SLOW_SENDER_MS))
			return;
	}
}

void
lock_wait_for_slow_senders(QueueKey key)
{
	wait_for_slow_holders(LOCK_DESTINATION, key);
}

/*
 * ShareLock conflicts with RowExclusiveLock, but lets other removals through.  Queueing for it
 * would make senders that have nothing to do with this destination wait for each other.
 */
void
lock_destination_removal(QueueKey key)
{
	acquire(LOCK_DESTINATION, key, ExclusiveLock, true);
	while (acquire(LOCK_ALL_DESTINATIONS, 0, ShareLock, false) == LOCKACQUIRE_NOT_AVAIL)
	{
		/* Other removals count too: the conflict can be with a sender that waits for one. */
		CHECK_FOR_INTERRUPTS();
		WaitForLockers(make_tag(LOCK_ALL_DESTINATIONS, 0), ExclusiveLock, false);
	}
}

bool
lock_try_destination_removal(QueueKey key)
{
	if (acquire(LOCK_DESTINATION, key, ExclusiveLock, false) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	if (acquire(LOCK_ALL_DESTINATIONS, 0, ShareLock, false) != LOCKACQUIRE_NOT_AVAIL)
		return true;
	release(LOCK_DESTINATION, key, ExclusiveLock);
	return false;
}

void
lock_release_destination_removal(QueueKey key)
{
	release(LOCK_ALL_DESTINATIONS, 0, ShareLock);
	release(LOCK_DESTINATION, key, ExclusiveLock);
}

bool
lock_count_removal(void)
{
	update_usage(GetTopFullTransactionId());
	if (++usage.removals <= MAX_DESTINATION_LOCKS)
		return false;
	acquire(LOCK_WIDE_REMOVAL, GetTopTransactionId(), ExclusiveLock, true);
	return true;
}

bool
lock_wait_for_wide_removal(TransactionId xid)
{
	TransactionId top = SubTransGetTopmostTransaction(xid);

	acquire(LOCK_WIDE_REMOVAL, top, ShareLock, true);
	release(LOCK_WIDE_REMOVAL, top, ShareLock);
	return !TransactionIdIsInProgress(xid);
}

void
lock_begin_yielding(void)
{
	acquire(LOCK_YIELDING, GetTopTransactionId(), ExclusiveLock, true);
}

void
lock_end_yielding(void)
{
	release(LOCK_YIELDING, GetTopTransactionId(), ExclusiveLock);
}

bool
lock_is_yielding(TransactionId xid)
{
	return is_held_by_others(LOCK_YIELDING, SubTransGetTopmostTransaction(xid), ShareLock);
}

bool
lock_turn(bool wait)
{
	return acquire(LOCK_TURN, 0, ExclusiveLock, wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
lock_release_turn(void)
{
	release(LOCK_TURN, 0, ExclusiveLock);
}

void
lock_history(QueueKey topic)
{
	acquire(LOCK_HISTORY, topic, RowExclusiveLock, true);
}

void
lock_release_history(QueueKey topic)
{
	release(LOCK_HISTORY, topic, RowExclusiveLock);
}

void
lock_wait_for_history(QueueKey topic)
{
	acquire(LOCK_HISTORY, topic, ShareLock, true);
	release(LOCK_HISTORY, topic, ShareLock);
}

/* This mode keeps nobody out.  It only shows that the gate is worth going in by. */
QueueKey
lock_set_up_gate(QueueKey subscription)
{
	QueueKey gate;

	update_usage(GetTopFullTransactionId());
	gate = ++usage.gates <= MAX_GATES ? subscription : SHARED_GATE;
	acquire(LOCK_GATE, gate, AccessShareLock, true);
	return gate;
}

void
lock_close_gate(QueueKey gate)
{
	wait_for_slow_holders(LOCK_GATE, gate);
	acquire(LOCK_GATE, gate, ExclusiveLock, true);
}

/* Whoever has closed one gate may go on to wait for the topic, or for those inside another. */
bool
lock_pass_gates(QueueKey topic, const QueueKey *subscriptions, int count)
{
	List *entered = NIL;

	for (int i = 0; count > 0 && i <= count; i++)
	{
		static const QueueKey shared = SHARED_GATE;
		const QueueKey *gate = i < count ? &subscriptions[i] : &shared;

		if (acquire(LOCK_GATE, *gate, RowExclusiveLock, false) == LOCKACQUIRE_NOT_AVAIL)
		{
			foreach_ptr (const QueueKey, other, entered)
				release(LOCK_GATE, *other, RowExclusiveLock);
			lock_release_history(topic);
			acquire(LOCK_GATE, *gate, RowExclusiveLock, true);
			return false;
		}
		if (is_held_by_others(LOCK_GATE, *gate, AccessExclusiveLock))
			entered = lappend(entered, unconstify(QueueKey *, gate));
		else
			release(LOCK_GATE, *gate, RowExclusiveLock);
	}
	return true;
}

bool
lock_try_maintenance(void)
{
	return acquire(LOCK_MAINTENANCE, 0, ExclusiveLock, false) != LOCKACQUIRE_NOT_AVAIL;
}

void
lock_maintenance(void)
{
	acquire(LOCK_MAINTENANCE, 0, ExclusiveLock, true);
}

void
lock_release_maintenance(void)
{
	release(LOCK_MAINTENANCE, 0, ExclusiveLock);
}

bool
lock_try_queue_rows(QueueKey key)
{
	return acquire(LOCK_QUEUE_ROWS, key, ExclusiveLock, false) != LOCKACQUIRE_NOT_AVAIL;
}

void
lock_release_queue_rows(QueueKey key)
{
	release(LOCK_QUEUE_ROWS, key, ExclusiveLock);
}

void
lock_bulk_call(QueueKey key)
{
	acquire(LOCK_QUEUE_ROWS, key, ShareLock, true);
}

void
lock_release_bulk_call(QueueKey key)
{
	release(LOCK_QUEUE_ROWS, key, ShareLock);
}

/* Logical replication has no end to wait for, and a subscriber runs no jobs anyway. */
void
lock_restore(void)
{
	LOCKTAG tag = make_tag(LOCK_RESTORE, 0);

	if (MyBackendType == B_BACKEND)
		LockAcquire(&tag, ShareLock, true, false);
}

/* The mode does not conflict with itself, so two who ask do not mislead each other. */
bool
lock_is_restoring(void)
{
	if (acquire(LOCK_RESTORE, 0, RowExclusiveLock, false) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	release(LOCK_RESTORE, 0, RowExclusiveLock);
	return false;
}

/* Each of the two modes conflicts with the other, and not with itself. */
void
lock_rights_for_copying(void)
{
	acquire(LOCK_RIGHTS, 0, ShareLock, true);
}

void
lock_rights_for_revoking(void)
{
	acquire(LOCK_RIGHTS, 0, RowExclusiveLock, true);
}

void
lock_wait_for_transaction(TransactionId xid)
{
	Assert(!has_claimed_page());
	if (refuses_waits && TransactionIdIsInProgress(xid))
		fail_to_wait();
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
}
