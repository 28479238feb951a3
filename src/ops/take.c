/*
 * take.c
 *	  Takes the messages that a queue has ready now.
 *
 * A delivery writes the count and a new token into the row, for good.  Then it deletes the row, or
 * locks it and notes a hold; a rollback undoes either.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/random.h"
#include "message/body.h"
#include "ops/take.h"
#include "queue/change.h"
#include "queue/group.h"
#include "queue/scan.h"
#include "session/connection.h"
#include "session/held.h"

typedef struct Taker
{
	const Destination *queue;
	TakeRequest *request; /* with no sink, nothing is taken */
	Changes changes;
	GroupTurns turns;
	int count;
	Position latest; /* of those taken */
	bool is_full;
	bool needs_new_scan;
	bool needs_flush;
} Taker;

static bool has_met_groups = false;

bool
take_has_met_groups(void)
{
	return has_met_groups;
}

static bool
is_ready(const Taker *taker, const MessageRow *message, Obstacle *obstacle)
{
	*obstacle = obstacle_until(TIME_NEVER);
	return !message->row->gone && !state_is_busy(message, obstacle) &&
		   state_of(message, taker->queue, taker->changes.now, obstacle) == STATE_READY;
}

/* A message that the selector rules out is forgotten, whatever else is true of it. */
static bool
is_candidate(const Taker *taker, const MessageRow *message, Obstacle *obstacle)
{
	const Row *row = message->row;
	bool ready = is_ready(taker, message, obstacle);

	if (!row->gone && !row->deleting && !row_is_inserted_by_other(row) &&
		!filter_matches_row(taker->request->filter, message))
	{
		*obstacle = obstacle_until(TIME_NEVER);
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
	int32 count = last->count < PG_INT32_MAX ? last->count + 1 : last->count;
	int64 delay_ms = state_redelivery_delay_ms(taker->queue, count);

	return (Delivery){.token = random_token(),
					  .retry_at = delay_ms == 0 ? 0 : duration_add(taker->changes.now, delay_ms),
					  .received_at = taker->changes.now,
					  .count = count,
					  .holder_pid = MyProcPid};
}

/* Gives what stands in the way of the next delivery, besides this transaction. */
static Obstacle
hold(Taker *taker, MessageRow *message, Delivery *delivery, Receipt *receipt)
{
	int64 lease_ms = taker->request->lease_ms;

	*receipt = (Receipt){message->queue, message->position, delivery->token,
						 message->row->tuple.t_self, message_is_unlogged(message)};
	delivery->hold =
		lease_ms > 0 ? duration_add(taker->changes.now, lease_ms) : -connection_token();
	change_set_hold(&taker->changes, taker->queue, message, delivery, REASON_DELIVERED);
	if (lease_ms > 0)
		return obstacle_until(delivery->hold);
	held_add(receipt);
	return obstacle_holder(-delivery->hold);
}

static Obstacle
deliver(Taker *taker, MessageRow *message)
{
	Output output = {.queue = taker->queue, .state = STATE_IN_FLIGHT};
	Delivery *delivery = &output.message.delivery;
	Effects *effects = effects_of(taker->queue->id);
	Obstacle obstacle = obstacle_until(TIME_NEVER);
	Receipt receipt;

	message_read(message, &output.message);
	require_text(taker, &output.message);
	*delivery = next_delivery(taker, &message->delivery);
	claim_write(&taker->changes.claim, message, delivery);

	if (taker->request->mode == ACK_CLIENT)
	{
		obstacle = hold(taker, message, delivery, &receipt);
		output.receipt = &receipt;
	}
	else
		change_delete(&taker->changes, taker->queue, message, REASON_ACKNOWLEDGED, NULL);
	obstacle.xid = GetCurrentTransactionId();
	effects->change.counters[COUNTER_DELIVERED]++;
	effects->change.counters[COUNTER_REDELIVERED] += delivery->count > 1;

	/* A message that has failed before, or was here at a crash, may be what crashes the server. */
	taker->needs_flush |= delivery->count > 1 || output.message.sent_at < segment_created_at();

	taker->request->took_overdue |=
		delivery->count > 1 || message->position.due > output.message.sent_at;

	if (taker->count + 1 == taker->request->max_messages ||
		HeapTupleHasExternal(&message->row->tuple))
		claim_leave(&taker->changes.claim);
	output.consumer_txid = (int64) U64FromFullTransactionId(GetTopFullTransactionId());
	taker->request->sink->put(taker->request->sink, &output);
	return obstacle;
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
try_take(Taker *taker, MessageRow *message, Obstacle *obstacle)
{
	bool alone;

	if (taker->request->sink == NULL)
	{
		taker->count = 1;
		taker->is_full = true;
		return false;
	}

	claim_enter(&taker->changes.claim, message);
	if (!is_ready(taker, message, obstacle))
		return false;
	alone = must_go_alone(taker, message);
	if (alone && taker->count > 0)
	{
		taker->is_full = true;
		return false;
	}

	taker->latest = position_due_later(taker->latest, message->position);
	*obstacle = deliver(taker, message);
	taker->is_full = ++taker->count == taker->request->max_messages || alone;
	return true;
}

/* The group's next message may lie before this one, so a batch goes on with a new scan. */
static void
try_take_in_turn(Taker *taker, MessageRow *message, Obstacle *obstacle)
{
	bool taken;

	claim_leave(&taker->changes.claim);
	if (!group_begin_turn(&taker->turns, message, obstacle))
		return;
	taken = try_take(taker, message, obstacle);
	claim_leave(&taker->changes.claim);
	group_end_turn(&taker->turns, message, taken);
	taker->needs_new_scan = taken;
	has_met_groups |= taken;
}

static void
scan_once(Taker *taker, const ScanOptions *options)
{
	Scan *scan = scan_begin(&taker->changes.tables, taker->queue, options);
	MessageRow *message;

	taker->needs_new_scan = false;
	while (!taker->is_full && !taker->needs_new_scan && (message = scan_next(scan)) != NULL)
	{
		Obstacle obstacle;

		if (!is_candidate(taker, message, &obstacle))
			claim_leave(&taker->changes.claim);
		else if (message->group != 0)
			try_take_in_turn(taker, message, &obstacle);
		else
			try_take(taker, message, &obstacle);
		scan_keep(scan, obstacle);
	}
	change_flush(&taker->changes);
	group_turns_finish(&taker->turns);
	scan_end(scan);
}

int
take_messages(const Destination *queue, TakeRequest *request, Snapshot snapshot)
{
	Taker taker;
	ScanOptions options = {.tag = filter_tag(request->filter),
						   .correlation = filter_correlation(request->filter, queue->id.key),
						   .snapshot = snapshot};

	if (queue->paused)
		return 0;

	taker.queue = queue;
	taker.request = request;
	taker.count = 0;
	taker.latest = position_rank_start(0);
	taker.is_full = taker.needs_flush = false;
	change_begin(&taker.changes);
	taker.turns =
		(GroupTurns){&taker.changes.tables, queue, taker.changes.now, request->lease_ms > 0, NULL};

	options.purpose = filter_is_stable(request->filter) ? SCAN_RECEIVE : SCAN_UNHINTED;
	options.is_one_off = filter_is_one_off(request->filter);
	options.now = taker.changes.now;
	do
		scan_once(&taker, &options);
	while (taker.needs_new_scan && !taker.is_full);

	change_end(&taker.changes);
	if (taker.count == 0 && request->will_listen)
		stats_note_empty(queue->id);
	else if (taker.count > 0 && request->sink != NULL)
		stats_note_used(queue->id, taker.latest);
	if (taker.needs_flush && taker.changes.claim.writer.lsn != InvalidXLogRecPtr)
		XLogFlush(taker.changes.claim.writer.lsn);
	return taker.count;
}

bool
take_is_possible(const Destination *queue)
{
	return take_messages(queue, &(TakeRequest){.max_messages = 1}, NULL) > 0;
}
