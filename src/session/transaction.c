/*
 * transaction.c
 *	  What jmsq does when a transaction or subtransaction ends.
 *
 * Only the steps before a commit or a prepare can fail.  The others run when the outcome is already
 * visible to other transactions, so whoever they wake can act on it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "storage/sinval.h"
#include "utils/guc.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/random.h"
#include "session/held.h"
#include "session/pending.h"
#include "session/transaction.h"
#include "shmem/waiter.h"
#include "tables/tally.h"

#define DELAY_POLL_MS 20

/* Where this transaction's WAL ended after the last dups-ok receive, if that is all there was. */
static XLogRecPtr expendable_wal_end = InvalidXLogRecPtr;

static int64 holder_epoch = 0;

/*
 * The server sends a transaction's invalidations after the commit callbacks.  Whoever those wake
 * would go by old rights, routes and functions, so a copy is sent first.
 */
static SharedInvalidationMessage *invalidations;
static int invalidation_count = 0;

/*
 * Did BEGIN start this transaction, and will AND CHAIN make the next one a block?  The server's
 * IsTransactionBlock() is also true in an EXCEPTION block and in a string of statements.  Where the
 * answer cannot be known, as in the transaction that loads the library, these say yes.  The commit
 * then tells, since only the command COMMIT runs in a block.
 */
static bool is_block;
static bool next_is_block = false;
static bool needs_block = false;
static bool has_seen_command = false;

/* When the first and the last of this transaction's delayed messages are due. */
static TimestampTz first_due = TIME_NEVER;
static TimestampTz last_due = TIME_PAST;

int64
transaction_holder_epoch(void)
{
	if (holder_epoch == 0)
		holder_epoch = random_token();
	return holder_epoch;
}

void
transaction_end_holder_epoch(void)
{
	holder_epoch = 0;
}

void
transaction_require_block(void)
{
	if (!is_block || !IsTransactionBlock())
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("a transacted receive needs a transaction block"),
				errhint("Run BEGIN first, and COMMIT once the message is handled."));
	needs_block = true;
}

/* A transaction that has failed has had its callback already when its ROLLBACK AND CHAIN comes. */
void
transaction_note_command(const TransactionStmt *command)
{
	is_block |=
		command->kind == TRANS_STMT_BEGIN || command->kind == TRANS_STMT_START || command->chain;
	next_is_block = command->chain;
	has_seen_command = true;
}

void
transaction_note_delay(TimestampTz due)
{
	first_due = Min(first_due, due);
	last_due = Max(last_due, due);
}

static void
forget_delays(void)
{
	first_due = TIME_NEVER;
	last_due = TIME_PAST;
}

TimestampTz
transaction_next_delay_end(TimestampTz now)
{
	if (now < first_due)
		return first_due;
	if (now < last_due)
		return Min(duration_add(now, DELAY_POLL_MS), last_due);

	/* The last may have ended since the waiter looked. */
	forget_delays();
	return now;
}

bool
transaction_begin_expendable(void)
{
	return XactLastRecEnd == expendable_wal_end;
}

void
transaction_end_expendable(bool only_expendable_before)
{
	if (only_expendable_before)
		expendable_wal_end = XactLastRecEnd;
}

/* A commit waits only if its transaction has an id and has written WAL. */
void
transaction_confirm_durably(void)
{
	char nothing = 0;

	GetTopTransactionId();
	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

static void
before_commit(void)
{
	bool unused;

	if (needs_block)
		transaction_require_block();

	/* A COMMIT that loaded the library, as through a deferred trigger, may have had AND CHAIN. */
	if (!has_seen_command && IsTransactionBlock())
		next_is_block = true;
	pending_write();
	effects_before_commit();
	invalidation_count =
		effects_exist() ? xactGetCommittedInvalidationMessages(&invalidations, &unused) : 0;
	if (expendable_wal_end != InvalidXLogRecPtr && XactLastRecEnd == expendable_wal_end)
		set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
						  true, 0, false);
}

static void
finish(Outcome outcome)
{
	expendable_wal_end = InvalidXLogRecPtr;
	if (outcome != OUTCOME_COMMIT)
		transaction_end_holder_epoch();
	is_block = next_is_block;
	next_is_block = needs_block = false;
	invalidation_count = 0;
	forget_delays();
	pending_clear();
	held_finish(InvalidSubTransactionId, outcome);
	effects_finish(1, outcome);
	tally_end_transaction(outcome == OUTCOME_COMMIT);
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
			before_commit();
			break;
		case XACT_EVENT_PRE_PREPARE:
			pending_check_prepare();
			effects_before_commit();
			break;
		case XACT_EVENT_COMMIT:
			if (invalidation_count > 0)
				SendSharedInvalidMessages(invalidations, invalidation_count);
			finish(OUTCOME_COMMIT);
			break;
		case XACT_EVENT_ABORT:
			waiter_leave(true);
			finish(OUTCOME_ABORT);
			break;
		case XACT_EVENT_PREPARE:
			finish(OUTCOME_PREPARE);
			break;
		default:
			/* No jmsq function runs in a parallel worker. */
			break;
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB)
		effects_hand_to_parent(GetCurrentTransactionNestLevel());
	else if (event == SUBXACT_EVENT_ABORT_SUB)
	{
		waiter_leave(true);
		transaction_end_holder_epoch();
		pending_roll_back(subtransaction);
		held_finish(subtransaction, OUTCOME_ABORT);
		effects_finish(GetCurrentTransactionNestLevel(), OUTCOME_ABORT);
	}
}

void
transaction_initialize(void)
{
	is_block = IsTransactionBlock();
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}
