/*
 * settle.c
 *	  Ends or extends holds: by receipt, or all of this connection's at once.
 *
 * A receipt is good while its row has its token and a hold, whether or not that has run out.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/name.h"
#include "base/settings.h"
#include "destination/resolve.h"
#include "engine/relocate.h"
#include "lock/locks.h"
#include "ops/settle.h"
#include "queue/group.h"
#include "queue/limit.h"
#include "queue/state.h"
#include "session/held.h"
#include "session/pending.h"
#include "session/rights.h"
#include "session/transaction.h"

#define PACE_MS 1000

typedef struct Settler
{
	Changes changes;
	Destination *queue; /* of the last receipt */
	BlockNumber blocks[2];
	Row row;
	MessageRow message;
} Settler;

static void
begin(Settler *settler)
{
	change_begin(&settler->changes);
	settler->queue = NULL;
	settler->blocks[false] = settler->blocks[true] = 0;
	settler->row.store = NULL;
	settler->row.buffer = InvalidBuffer;
}

static void
end(Settler *settler)
{
	row_release(&settler->row);
	change_end(&settler->changes);
}

static bool
fetch_at(Settler *settler, Store *store, const ItemPointerData *tid, const Receipt *receipt)
{
	MessageRow *message = &settler->message;

	if (!row_fetch(&settler->row, store, tid, NULL))
		return false;
	message_peek(message, &settler->row);

	/* A row is due after its last delivery only if it has since been requeued as a retry. */
	return message->queue == receipt->queue && message->delivery.token == receipt->token &&
		   message->position.id == receipt->position.id &&
		   (message->position.due == receipt->position.due ||
			message->position.due > message->delivery.received_at);
}

/* Finds the row that has the receipt's token: where it was, or else by an index. */
static bool
locate(Settler *settler, const Receipt *receipt)
{
	Store *store = table_pair_get(&settler->changes.tables, receipt->unlogged);
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(&receipt->tid);
	BlockNumber *blocks = &settler->blocks[receipt->unlogged];
	MessageCursor cursor;
	MessageRow *candidate;
	bool found = false;

	if (block >= *blocks)
		*blocks = RelationGetNumberOfBlocks(store->rel);
	if (block < *blocks && fetch_at(settler, store, &receipt->tid, receipt) && settler->row.visible)
		return true;

	/* A retry whose hold has lapsed can have a new position. */
	claim_leave(&settler->changes.claim);
	message_cursor_open(&cursor, store, &(MessageSubset){.id = receipt->position.id}, NULL);
	message_cursor_seek(&cursor, receipt->queue, &receipt->position, &receipt->position);
	while (!found && (candidate = message_cursor_next(&cursor)) != NULL)
		found = candidate->row->visible &&
				fetch_at(settler, store, &candidate->row->tuple.t_self, receipt);
	message_cursor_close(&cursor);
	return found;
}

static bool
open_queue(Settler *settler, QueueKey key)
{
	if (settler->queue != NULL && settler->queue->id.key == key)
		return true;
	claim_leave(&settler->changes.claim);
	settler->queue = resolve_key(key);
	if (settler->queue == NULL || name_is_generated(settler->queue->name))
		return settler->queue != NULL;
	if ((rights_on(GetUserId(), settler->queue->name) & RIGHT_RECEIVE) == 0)
		change_write_all(&settler->changes);
	rights_require(settler->queue->name, RIGHT_RECEIVE);
	return true;
}

typedef enum Finding
{
	FOUND_CLAIMED,
	FOUND_STALE,
	FOUND_BUSY /* only if not told to wait */
} Finding;

static Finding
claim_delivery(Settler *settler, const Receipt *receipt, bool wait)
{
	MessageRow *message = &settler->message;
	const Row *row = &settler->row;

	CHECK_FOR_INTERRUPTS();
	while (open_queue(settler, receipt->queue) && locate(settler, receipt))
	{
		claim_enter(&settler->changes.claim, message);
		if (row->gone)
			continue;
		if (!row->visible || message->delivery.token != receipt->token)
			break;
		if (!TransactionIdIsValid(row->locker) || row_is_locked_by_me(row))
		{
			pending_apply(message);
			return message->delivery.hold != HOLD_NONE ? FOUND_CLAIMED : FOUND_STALE;
		}
		if (!wait)
			return FOUND_BUSY;

		change_write_all(&settler->changes);

		/* A pin would hold up VACUUM. */
		row_release(&settler->row);
		lock_wait_for_transaction(row->locker);
	}
	return FOUND_STALE;
}

static _Noreturn void
fail_stale(const Receipt *receipt)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_STALE_RECEIPT),
			errmsg("receipt for message %lld is stale", (long long) receipt->position.id),
			errdetail("The message was settled, released, delivered again, moved or removed."),
			errhint("Roll back the work done for it. If it comes late often, use a longer lease or "
					"jmsq.extend."));
}

static void
begin_with_receipt(Settler *settler, const Receipt *receipt)
{
	begin(settler);
	if (claim_delivery(settler, receipt, true) != FOUND_CLAIMED)
		fail_stale(receipt);
	held_remove(receipt->token);
}

static void
acknowledge(Settler *settler)
{
	change_delete(&settler->changes, settler->queue, &settler->message, REASON_ACKNOWLEDGED, NULL);
}

int64
settle_ack(const Receipt *receipts, int count, bool missing_ok)
{
	Settler settler;
	int64 settled = 0;

	begin(&settler);
	for (const Receipt *receipt = receipts; receipt < receipts + count; receipt++)
	{
		if (claim_delivery(&settler, receipt, true) == FOUND_CLAIMED)
		{
			acknowledge(&settler);
			held_remove(receipt->token);
			settled++;
		}
		else if (!missing_ok)
		{
			change_write_all(&settler.changes);
			fail_stale(receipt);
		}
	}
	end(&settler);
	if (settled < count)
		transaction_confirm_durably();
	return settled;
}

/*
 * Once a hold has lapsed, another message may have taken its place in its group or under a limit.
 * The row is locked by now, so the clock is read after any receive that took the hold for lapsed.
 */
static bool
has_lost_its_place(Settler *settler)
{
	Changes *changes = &settler->changes;
	const Destination *queue = settler->queue;
	const MessageRow *message = &settler->message;
	TimestampTz now = segment_clock();
	bool is_too_many = false;
	Blocker blocker;

	change_flush(changes);
	if (state_of(message, queue, now, &blocker) == STATE_IN_FLIGHT)
		return false;
	if (limit_is_on_flight(queue))
	{
		lock_briefly(LOCK_FLOW, queue->id.key);
		is_too_many = limit_is_passed(&changes->tables, queue, message, now);
		lock_release(LOCK_FLOW, queue->id.key);
	}
	return is_too_many ||
		   (message->group != 0 && group_wait(&changes->tables, queue, message, now).held_id != 0);
}

/* Gives the end of the lease, or HOLD_NONE if the message has lost its place. */
static Hold
extend(Settler *settler, int64 lease_ms)
{
	MessageRow *message = &settler->message;
	Delivery delivery = message->delivery;

	delivery.hold = duration_add(segment_clock(), lease_ms);
	change_set_hold(&settler->changes, settler->queue, message, &delivery, REASON_EXTENDED);
	if (!has_lost_its_place(settler))
		return delivery.hold;

	/* Until the commit its lock counts as a delivery, which somebody may be waiting behind. */
	change_undo_hold(&settler->changes, settler->queue, message);
	effects_of(settler->queue->id)->ready++;
	return HOLD_NONE;
}

TimestampTz
settle_extend(const Receipt *receipt, int64 lease_ms)
{
	Settler settler;
	Hold hold;

	begin_with_receipt(&settler, receipt);
	hold = extend(&settler, lease_ms);
	if (hold == HOLD_NONE)
		ereport(ERROR, errcode(ERRCODE_JMSQ_STALE_RECEIPT),
				errmsg("lease on message %lld has ended, and cannot be extended",
					   (long long) receipt->position.id),
				errdetail("Another message has taken its place in its group or under a limit."),
				errhint("Stop the work on it. Use a longer lease, or extend it sooner."));
	end(&settler);
	return hold;
}

void
settle_give_back(Changes *changes, const Destination *queue, MessageRow *message, Delivery delivery)
{
	delivery.hold = HOLD_NONE;
	change_set_hold(changes, queue, message, &delivery, REASON_RELEASED);
}

static int64
paced_delay_ms(const Destination *queue, const MessageRow *message)
{
	int64 delay_ms = state_redelivery_delay_ms(queue, message->delivery.count);
	bool is_endless = !state_is_last_attempt(message, queue, PG_INT32_MAX);

	return delay_ms == 0 && is_endless && message->delivery.count >= DEFAULT_MAX_DELIVERIES
			   ? PACE_MS
			   : delay_ms;
}

static void
release(Settler *settler, int64 delay_ms, const char *reason, bool count_attempt)
{
	const Destination *queue = settler->queue;
	MessageRow *message = &settler->message;
	Delivery delivery = message->delivery;

	pending_forbid_prepare();
	if (delay_ms == DELAY_DEFAULT)
		delay_ms = state_redelivery_delay_ms(queue, delivery.count);
	else if (delay_ms == DELAY_PACED)
		delay_ms = paced_delay_ms(queue, message);

	/* An acknowledgement that failed may have been refunded already. */
	delivery.count = Max(delivery.count - !count_attempt, 0);
	delivery.retry_at = 0;

	if (state_is_last_attempt(message, queue, delivery.count))
	{
		relocate_dead_letter(&settler->changes, queue, message, DEATH_MAX_DELIVERIES, reason);
		return;
	}
	effects_of(queue->id)->change.deliveries.failed += count_attempt;
	if (delay_ms == 0 && reason == NULL)
		settle_give_back(&settler->changes, queue, message, delivery);
	else
		relocate_release(&settler->changes, queue, message, delivery.count,
						 delay_ms == 0 ? message->position.due
									   : duration_add(segment_stamp(), delay_ms),
						 reason);
}

void
settle_release(const Receipt *receipt, int64 delay_ms, const char *reason, bool count_attempt)
{
	Settler settler;

	begin_with_receipt(&settler, receipt);
	release(&settler, delay_ms, reason, count_attempt);
	end(&settler);
}

void
settle_excuse(const Receipt *receipt, int64 delay_ms)
{
	Settler settler;
	Delivery delivery;

	begin_with_receipt(&settler, receipt);
	delivery = settler.message.delivery;
	delivery.count--;

	/* The refund must stand even if the history has no room for the release. */
	delivery_write_count(&settler.changes.claim.writer, settler.row.store,
						 &settler.row.tuple.t_self, receipt->position.id, delivery.count);
	delivery.retry_at = duration_add(settler.changes.now, delay_ms);
	settle_give_back(&settler.changes, settler.queue, &settler.message, delivery);
	end(&settler);
}

void
settle_reject(const Receipt *receipt, const char *reason)
{
	Settler settler;

	begin_with_receipt(&settler, receipt);
	relocate_dead_letter(&settler.changes, settler.queue, &settler.message, DEATH_REJECTED, reason);
	end(&settler);
}

static bool
apply(Settler *settler, const Settlement *settlement)
{
	bool has_own_delay = settler->queue->redelivery_delay_ms > 0;

	held_remove(settlement->receipt.token);
	switch (settlement->action)
	{
		case SETTLE_ACK:
			acknowledge(settler);
			break;
		case SETTLE_RELEASE:
			release(settler, settlement->delay_ms, settlement->reason, true);
			break;
		case SETTLE_RETRY:
			release(settler, has_own_delay ? DELAY_DEFAULT : settlement->delay_ms,
					settlement->reason, true);
			break;
		case SETTLE_RETURN:
			release(settler, 0, NULL, false);
			break;
		case SETTLE_REJECT:
			relocate_dead_letter(&settler->changes, settler->queue, &settler->message,
								 DEATH_REJECTED, settlement->reason);
			break;
		case SETTLE_EXTEND:
			return extend(settler, settlement->delay_ms) != HOLD_NONE;
	}
	return true;
}

void
settle_each(const Settlement *settlements, int count, bool *were_good)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "jmsq settle", ALLOCSET_DEFAULT_SIZES);
	bool all_were_good = true;
	Settler settler;

	begin(&settler);
	for (int i = 0; i < count; i++)
	{
		bool is_good = claim_delivery(&settler, &settlements[i].receipt, true) == FOUND_CLAIMED;

		MemoryContextSwitchTo(scratch);
		were_good[i] = is_good && apply(&settler, &settlements[i]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		all_were_good &= were_good[i];
	}
	end(&settler);
	MemoryContextDelete(scratch);
	if (!all_were_good)
		transaction_confirm_durably();
}

static void
recover(Settler *settler)
{
	settle_give_back(&settler->changes, settler->queue, &settler->message,
					 settler->message.delivery);
}

/* Applies an action to all that this connection holds.  With none, only drops what has ended. */
static int64
for_each_held(void (*action)(Settler *settler))
{
	int64 count;
	Held *list = held_list(&count);
	int64 settled = 0;
	Settler settler;

	begin(&settler);
	for (const Held *held = list; held < list + count; held++)
	{
		Finding finding =
			claim_delivery(&settler, &held->receipt, action != NULL && !held->prepared);
		bool is_mine =
			finding == FOUND_CLAIMED && settler.message.delivery.hold == -liveness_my_token();

		if (finding == FOUND_BUSY || (is_mine && action == NULL))
			continue;
		if (is_mine)
		{
			action(&settler);
			settled++;
		}
		held_remove(held->receipt.token);
	}
	end(&settler);
	pfree(list);
	return settled;
}

int64
settle_acknowledge(void)
{
	return for_each_held(acknowledge);
}

int64
settle_recover(void)
{
	if (settings.default_ack_mode == ACK_TRANSACTED)
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("a transacted session cannot recover"),
				errhint("Use ROLLBACK, or change jmsq.default_ack_mode."));
	pending_forbid_prepare();
	return for_each_held(recover);
}

void
settle_forget_ended_holds(void)
{
	for_each_held(NULL);
}
