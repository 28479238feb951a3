/*
 * take.c
 *	  Takes the messages that a queue has ready now.
 *
 * A message goes out if its own state, the selector, a later value, the limits and its group all
 * let it, which are asked in that order.  A queue with tenants is read one tenant's turn at a
 * time.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/random.h"
#include "engine/take.h"
#include "lock/locks.h"
#include "message/body.h"
#include "message/subset.h"
#include "queue/change.h"
#include "queue/group.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/tenant_turns.h"
#include "session/connection.h"
#include "session/held.h"

typedef struct Taker
{
	const Destination *queue;
	TakeRequest *request; /* with no sink, nothing is taken */
	Changes changes;
	GroupGate groups;
	ScanOptions options;
	int count;
	Size bytes;
	bool is_full;
	bool needs_flush;
	bool has_reopened; /* a group has a new front, which can be any tenant's */

	/* Of the current scan. */
	bool is_over;
	bool needs_new_scan;
	Limited limited;
} Taker;

static bool has_met_groups = false;

bool
take_has_met_groups(void)
{
	return has_met_groups;
}

static bool
is_ready(const Taker *taker, const MessageRow *message, Blocker *blocker)
{
	*blocker = blocker_until(TIME_NEVER);
	return !message->row->gone && !state_is_busy(message, blocker) &&
		   state_of(message, taker->queue, taker->changes.now, blocker) == STATE_READY;
}

/* A message that the selector rules out is forgotten, whatever else is true of it. */
static bool
is_candidate(const Taker *taker, const MessageRow *message, Blocker *blocker)
{
	const Row *row = message->row;
	bool ready = is_ready(taker, message, blocker);

	if (!row->gone && !row->deleting && !row_is_inserted_by_other(row) &&
		!filter_matches_row(taker->request->filter, message))
	{
		*blocker = blocker_until(TIME_NEVER);
		return false;
	}
	return ready && row->visible;
}

static void
require_text(const Taker *taker, const Message *message)
{
	if (taker->request->needs_text && message->body == NULL)
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("message %lld in \"%s\" has no text body", (long long) message->position.id,
					   taker->queue->name),
				errdetail("Its body_type is \"%s\".", body_type_name(message->body_type)),
				errhint("Take it with jmsq.receive."));
}

static Delivery
next_delivery(const Taker *taker, const Delivery *last)
{
	const TakeRequest *request = taker->request;
	int32 count = last->count < PG_INT32_MAX ? last->count + 1 : last->count;
	int64 delay_ms = state_redelivery_delay_ms(taker->queue, count);

	return (Delivery){.token = random_token(),
					  .hold = request->mode != ACK_CLIENT ? HOLD_NONE
							  : request->lease_ms > 0
								  ? duration_add(taker->changes.now, request->lease_ms)
								  : -connection_token(),
					  .retry_at = delay_ms == 0 ? 0 : duration_add(taker->changes.now, delay_ms),
					  .received_at = taker->changes.now,
					  .count = count,
					  .holder_pid = MyProcPid};
}

/* Gives what stands in the way of the next delivery. */
static Blocker
deliver(Taker *taker, MessageRow *message)
{
	Output output = {.queue = taker->queue, .state = STATE_IN_FLIGHT};
	Delivery *delivery = &output.message.delivery;
	Blocker blocker = blocker_until(TIME_NEVER);
	Receipt receipt;

	message_read(message, &output.message);
	message_fetch_body(&output.message);
	require_text(taker, &output.message);
	if (settings.max_receive_size > 0)
		taker->bytes += message_size(&output.message);
	*delivery = next_delivery(taker, &message->delivery);
	change_deliver(&taker->changes, taker->queue, message, delivery);

	if (delivery->hold != HOLD_NONE)
	{
		receipt = (Receipt){message->queue, message->position, delivery->token,
							message->row->tuple.t_self, message_is_unlogged(message)};
		output.receipt = &receipt;
		blocker = hold_is_lease(delivery->hold) ? blocker_until(delivery->hold)
												: blocker_holder(-delivery->hold);
		if (!hold_is_lease(delivery->hold))
			held_add(&receipt);
	}
	blocker.xid = GetCurrentTransactionId();

	/* A message that has failed before, or was here at a crash, may be what crashes the server. */
	taker->needs_flush |= delivery->count > 1 || output.message.sent_at < segment_created_at();

	taker->request->took_overdue |=
		delivery->count > 1 || message->position.due > output.message.sent_at;

	if (taker->count + 1 == taker->request->max_messages ||
		HeapTupleHasExternal(&message->row->tuple) || output.message.shares_body)
		claim_leave(&taker->changes.claim);
	output.consumer_txid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());
	taker->request->sink->put(taker->request->sink, &output);
	message_free_body(&output.message);
	return blocker;
}

/* A retry on its last attempt goes alone, so that it fails for nobody's fault but its own. */
static bool
must_go_alone(const Taker *taker, const MessageRow *message)
{
	int32 count = message->delivery.count;

	return count > 0 && count < PG_INT32_MAX &&
		   state_is_last_attempt(message, taker->queue, count + 1);
}

static bool
try_take(Taker *taker, MessageRow *message, Blocker *blocker)
{
	bool alone;

	if (taker->request->sink == NULL)
	{
		taker->count = 1;
		taker->is_full = true;
		return false;
	}

	claim_enter(&taker->changes.claim, message);
	if (!is_ready(taker, message, blocker))
		return false;
	alone = must_go_alone(taker, message);
	if (alone && taker->count > 0)
	{
		taker->is_full = true;
		return false;
	}

	*blocker = deliver(taker, message);
	taker->is_full = ++taker->count == taker->request->max_messages || alone ||
					 taker->bytes > (Size) settings.max_receive_size;
	taker->is_over = taker->options.is_for_tenant;
	limit_spend(taker->queue, message);
	return true;
}

/* The group's next message may lie before this one, so a batch goes on with a new scan. */
static void
try_take_in_group(Taker *taker, MessageRow *message, Blocker *blocker)
{
	bool taken;

	claim_leave(&taker->changes.claim);
	if (!group_enter(&taker->groups, message, blocker))
		return;
	taken = try_take(taker, message, blocker);
	claim_leave(&taker->changes.claim);
	group_leave(&taker->groups, message, taken);
	taker->needs_new_scan = taken;
	has_met_groups |= taken;
}

/*
 * Deletes a message that has been replaced, or else those that it replaces, unless nothing is to be
 * taken.  Gives whether the scan has to pass over it.
 */
static bool
drop_if_replaced(Taker *taker, MessageRow *message, Blocker *blocker)
{
	Changes *changes = &taker->changes;

	if (message->last_value_key == 0)
		return false;
	claim_leave(&changes->claim);
	if (!last_value_is_replaced(&changes->tables, taker->queue, message))
	{
		taker->needs_new_scan =
			taker->request->sink != NULL && last_value_drop_earlier(changes, taker->queue, message);
		return taker->needs_new_scan;
	}
	if (taker->request->sink == NULL)
		return true;

	claim_enter(&changes->claim, message);
	if (is_ready(taker, message, blocker))
	{
		change_delete(changes, taker->queue, message, REASON_REPLACED, NULL);
		*blocker = blocker_transaction(GetCurrentTransactionId(), false);
		taker->needs_new_scan = message->group != 0;
	}
	return true;
}

/* The row keeps no blocker, since the limit may be changed.  The rest is not read. */
static bool
is_held_back(Taker *taker, const MessageRow *message)
{
	if (!limit_is_on(taker->queue))
		return false;
	change_flush(&taker->changes);
	taker->limited = limit_check(&taker->changes.tables, taker->queue, message, taker->changes.now);
	if (taker->limited.kind == LIMIT_NONE)
		return false;
	taker->is_full = !limit_is_tenants(taker->limited.kind);
	taker->is_over = taker->options.is_for_tenant;
	return true;
}

static void
consider(Taker *taker, MessageRow *message, Blocker *blocker)
{
	if (!is_candidate(taker, message, blocker))
		claim_leave(&taker->changes.claim);
	else if (drop_if_replaced(taker, message, blocker) || is_held_back(taker, message))
		return;
	else if (message->group != 0)
		try_take_in_group(taker, message, blocker);
	else
		try_take(taker, message, blocker);
}

/* Gives the blocker of a tenant's scan. */
static Blocker
take_in_order(Taker *taker)
{
	ScanResult result;

	taker->is_over = false;
	taker->limited.kind = LIMIT_NONE;
	do
	{
		Scan *scan = scan_begin(&taker->changes.tables, taker->queue, &taker->options);
		MessageRow *message;

		taker->needs_new_scan = false;
		while (!taker->is_full && !taker->is_over && !taker->needs_new_scan &&
			   (message = scan_next(scan)) != NULL)
		{
			Blocker blocker;

			consider(taker, message, &blocker);
			scan_keep(scan, blocker);
		}
		change_flush(&taker->changes);
		group_gate_reset(&taker->groups);
		result = scan_end(scan);
		taker->has_reopened |= taker->needs_new_scan;
	} while (taker->needs_new_scan && !taker->is_full && !taker->is_over);
	return result.blocker;
}

/* The tenant with no name has the untagged messages too, and those are the older. */
static TurnOutcome
offer_turn(void *argument, int rank, TenantKey tenant, Blocker *blocker)
{
	Taker *taker = argument;
	int64 epoch = liveness_epoch();
	int before = taker->count;

	*blocker = blocker_until(TIME_NEVER);
	taker->options.rank = rank;
	for (TenantKey key = tenant == TENANT_NONE ? TENANT_UNTAGGED : tenant; key <= tenant; key++)
	{
		Blocker left;

		taker->options.subset.tenant = key;
		left = take_in_order(taker);
		if (taker->count > before && taker->request->sink != NULL)
			return TURN_SERVED;
		if (taker->is_full)
			return TURN_STOPPED;
		if (taker->limited.kind != LIMIT_NONE)
			left = taker->limited.blocker;
		*blocker = blocker_merge(blocker, &left, epoch);
	}
	return TURN_PASSED;
}

static void
take_by_turns(Taker *taker)
{
	TimestampTz next;

	taker->options.is_for_tenant = true;
	do
	{
		TenantTurns *turns =
			tenant_turns_begin(&taker->changes.tables, taker->queue, &taker->options);

		taker->has_reopened = false;
		while (tenant_turns_next(turns, offer_turn, taker) == TURN_SERVED && !taker->is_full &&
			   !taker->has_reopened)
			;
		next = tenant_turns_end(turns);
	} while (taker->has_reopened && !taker->is_full);

	/* The maintenance that a tenant's rate has planned may have given way to an earlier one. */
	if (limit_is_on_rate(taker->queue))
		stats_plan_maintenance(taker->queue->id, next);
}

int
take_messages(const Destination *queue, TakeRequest *request, Snapshot snapshot)
{
	bool has_tenants = queue->tenant_property != NULL;
	bool needs_lock = request->sink != NULL && (has_tenants || limit_is_on(queue));
	Taker taker;

	if (queue->paused)
		return 0;

	taker.queue = queue;
	taker.request = request;
	taker.count = 0;
	taker.bytes = 0;
	taker.is_full = taker.needs_flush = taker.has_reopened = false;
	change_begin(&taker.changes);
	if (needs_lock)
	{
		/* The table's lock could take long, so it comes first. */
		table_pair_get(&taker.changes.tables, false);
		lock_briefly(LOCK_FLOW, queue->id.key);
		taker.changes.now = segment_clock();
	}
	taker.groups =
		(GroupGate){&taker.changes.tables, queue, taker.changes.now, request->lease_ms > 0, NULL};
	taker.options =
		(ScanOptions){.purpose = filter_is_stable(request->filter) ? SCAN_RECEIVE : SCAN_UNHINTED,
					  .tag = filter_tag(request->filter),
					  .subset = subset_for_filter(request->filter, queue->id.key),
					  .is_one_off = filter_is_one_off(request->filter),
					  .snapshot = snapshot,
					  .now = taker.changes.now};

	/* One who asks for a certain message takes nobody's turn. */
	if (has_tenants && taker.options.subset.id == 0 && taker.options.subset.correlation == 0)
		take_by_turns(&taker);
	else
		take_in_order(&taker);

	change_end(&taker.changes);
	if (needs_lock)
		lock_release(LOCK_FLOW, queue->id.key);
	if (taker.count == 0 && request->will_listen)
		stats_note_empty(queue->id);
	if (taker.needs_flush && taker.changes.claim.writer.lsn != InvalidXLogRecPtr)
		XLogFlush(taker.changes.claim.writer.lsn);
	return taker.count;
}

void
take_prepare(const Destination *queue)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);

	if (limit_is_on_flight(queue))
		limit_prepare(&tables, queue, segment_clock());
	table_pair_close(&tables);
	if (queue->tenant_property != NULL)
		take_is_possible(queue);
}

bool
take_is_possible(const Destination *queue)
{
	return take_messages(queue, &(TakeRequest){.max_messages = 1}, NULL) > 0;
}
