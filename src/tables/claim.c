/*
 * claim.c
 *	  Decides on a message row and locks or deletes it, as one step.
 *
 * Delivery state changes only under the row's lock, so a decision needs a reading that no other
 * locker can follow.  Locking first and reading second would do, but a row lock cannot be given
 * back: whoever lost a race would sit on the winner's message, and block its ack, until the loser's
 * transaction ended.  So every writer takes a brief lock on the page, reads the row again, and
 * locks it only if it wants it.  This also lets a delete go without a row lock before it.
 *
 * A batch's further rows on the page are first read under that lock, so they are read only once.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"

#include "lock/locks.h"
#include "tables/claim.h"

void
claim_start(Claim *claim)
{
	claim->page = 0;
	delivery_writer_start(&claim->writer);
}

void
claim_enter(Claim *claim, MessageRow *message)
{
	HeapTuple tuple = &message->row->tuple;
	int64 page =
		(int64) ((uint64) tuple->t_tableOid << 32 | ItemPointerGetBlockNumber(&tuple->t_self));

	if (page != claim->page)
	{
		claim_leave(claim);
		lock_briefly(LOCK_PAGE, page);
		claim->page = page;
		row_outdate_all();
	}
	row_refresh(message->row);
	message_peek(message, message->row);
}

void
claim_write(Claim *claim, MessageRow *message, const Delivery *delivery)
{
	message->delivery = *delivery;
	delivery_write(&claim->writer, message->row->store, &message->row->tuple.t_self,
				   message->position.id, delivery);
}

static void
prepare(Claim *claim, MessageRow *message)
{
	Assert(claim->page != 0 && !message->row->gone);

	/* A command cannot lock or delete its own rows. */
	if (TransactionIdIsValid(message->row->inserter))
		CommandCounterIncrement();
	row_outdate_all();
}

void
claim_lock(Claim *claim, MessageRow *message)
{
	prepare(claim, message);
	store_lock(message->row->store, &message->row->tuple.t_self);
}

void
claim_delete(Claim *claim, MessageRow *message)
{
	/* Deleting a large body takes time, which the page's other rows should not wait for. */
	if (HeapTupleHasExternal(&message->row->tuple))
	{
		claim_lock(claim, message);
		claim_leave(claim);
	}
	else
		prepare(claim, message);
	store_delete(message->row->store, &message->row->tuple.t_self);
}

void
claim_leave(Claim *claim)
{
	delivery_flush(&claim->writer);
	if (claim->page != 0)
		lock_release(LOCK_PAGE, claim->page);
	claim->page = 0;
}
