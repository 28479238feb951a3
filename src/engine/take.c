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
#include "message/body.h"
#include "queue/change.h"
#include "queue/group.h"
#include "queue/last_value.h"
#include "queue/limit.h"
#include "queue/scan.h"
#include "queue/tenant_turns.h"
#include "session/connection.h"
#include "session/held.h"

/* After so many rows of tenants that are held back, a receive in order goes by turns instead. */
#define MAX_HELD_ROWS 64

/* A rate's period of more than this outlasts a crash, so its deliveries are flushed at once. */
#define BRIEF_PERIOD_MS 1000

/* What came of looking at one row. */
typedef enum Verdict
{
	VERDICT_PASSED,
	VERDICT_TAKEN,
	VERDICT_HELD, /* by its tenant's settings, like all that tenant's rows */

	/*
	 * Whether or not the row was taken, the scan is over.  Either the receive has no room left, or
	 * it must begin again, because a row that it has passed may now go out.
	 */
	VERDICT_STOP
} Verdict;

typedef struct Taker
{
	const Destination *queue;
	TakeRequest *request; /* with no sink, nothing is taken */
	Changes changes;
	GroupGate groups;
	ScanOptions options;
	int count;
	int room; /* for how many more */
	Size bytes;
	bool needs_flush;

	Limiter *limiter; /* NULL if the queue has no limits and no tenants */
	int held_count;
	TenantKey held[MAX_HELD_ROWS]; /* the tenant of each */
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
	if (taker->request->attempts != NULL)
		attempts_add(taker->request->attempts, message);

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

	if (taker->room == 1 || HeapTupleHasExternal(&message->row->tuple) ||
		output.message.shares_body)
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

static Verdict
finish(Taker *taker)
{
	taker->room = 0;
	return VERDICT_STOP;
}

static Verdict
take_one(Taker *taker, MessageRow *message, Blocker *blocker)
{
	bool alone;

	if (taker->request->sink == NULL)
	{
		taker->count = 1;
		return finish(taker);
	}

	claim_enter(&taker->changes.claim, message);
	if (!is_ready(taker, message, blocker))
		return VERDICT_PASSED;
	alone = must_go_alone(taker, message);
	if (alone && taker->count > 0)
		return finish(taker);

	*blocker = deliver(taker, message);
	if (taker->limiter != NULL)
		limit_spend(taker->limiter);
	taker->count++;
	if (--taker->room == 0 || alone || taker->bytes > (Size) settings.max_receive_size)
		return finish(taker);
	return VERDICT_TAKEN;
}

/* The group's next message may lie before this one, and be any tenant's. */
static Verdict
take_from_group(Taker *taker, MessageRow *message, Blocker *blocker)
{
	int before = taker->count;
	Verdict verdict;
	bool is_taken;

	claim_leave(&taker->changes.claim);
	if (!group_enter(&taker->groups, message, blocker))
		return VERDICT_PASSED;
	verdict = take_one(taker, message, blocker);
	is_taken = taker->count > before && taker->request->sink != NULL;
	claim_leave(&taker->changes.claim);
	group_leave(&taker->groups, message, is_taken);
	has_met_groups |= is_taken;
	return is_taken ? VERDICT_STOP : verdict;
}

/* Only for a receive in order, which saves no blocker of a tenant's. */
static bool
was_held(const Taker *taker, TenantKey tenant)
{
	for (int i = 0; i < taker->held_count && !taker->options.is_for_tenant; i++)
		if (taker->held[i] == tenant)
			return true;
	return false;
}

static Verdict
take_within_limits(Taker *taker, MessageRow *message, Blocker *blocker)
{
	if (limit_is_on(taker->queue))
	{
		Limited limited;

		change_flush(&taker->changes);
		if (was_held(taker, message->tenant_key))
			return VERDICT_HELD;
		limited = limit_ask(taker->limiter, message);
		if (limit_is_tenants(limited.kind))
		{
			*blocker = limited.blocker;
			return VERDICT_HELD;
		}
		if (limited.kind != LIMIT_NONE)
			return finish(taker);
	}
	return message->group != 0 ? take_from_group(taker, message, blocker)
							   : take_one(taker, message, blocker);
}

/* A message that is superseded is deleted, unless nothing is to be taken. */
static Verdict
take_if_latest(Taker *taker, MessageRow *message, Blocker *blocker)
{
	Changes *changes = &taker->changes;
	bool only_looks = taker->request->sink == NULL;

	claim_leave(&changes->claim);
	if (!last_value_row_is_superseded(&changes->tables, taker->queue, message))
		return take_within_limits(taker, message, blocker);
	if (only_looks)
		return VERDICT_PASSED;

	claim_enter(&changes->claim, message);
	if (!is_ready(taker, message, blocker))
		return VERDICT_PASSED;
	change_delete(changes, taker->queue, message, REASON_REPLACED, NULL);
	*blocker = blocker_transaction(GetCurrentTransactionId(), false);
	return message->group != 0 ? VERDICT_STOP : VERDICT_PASSED;
}

/*
 * Sets the blocker to what the row has to wait for from now on.  If the row is held, that is its
 * tenant's instead: a row keeps no blocker for a limit, which may be changed.
 */
static Verdict
consider(Taker *taker, MessageRow *message, Blocker *blocker)
{
	if (!is_candidate(taker, message, blocker))
	{
		claim_leave(&taker->changes.claim);
		return VERDICT_PASSED;
	}
	return message->last_value_key != 0 ? take_if_latest(taker, message, blocker)
										: take_within_limits(taker, message, blocker);
}

/* A tenant's turn ends with the first row that is taken or held. */
static Verdict
take_for_tenant(Taker *taker, Scan *scan, Blocker *blocker)
{
	Verdict verdict = VERDICT_PASSED;
	MessageRow *message;

	while (verdict == VERDICT_PASSED && (message = scan_next(scan)) != NULL)
	{
		verdict = consider(taker, message, blocker);
		scan_keep(scan, verdict == VERDICT_HELD ? BLOCKER_NONE : *blocker);
	}
	return verdict;
}

static Verdict
take_in_order(Taker *taker, Scan *scan)
{
	MessageRow *message;

	while ((message = scan_next(scan)) != NULL)
	{
		Blocker blocker;
		Verdict verdict = consider(taker, message, &blocker);

		scan_keep(scan, verdict == VERDICT_HELD ? BLOCKER_NONE : blocker);
		if (verdict == VERDICT_HELD)
			taker->held[taker->held_count++] = message->tenant_key;
		if (verdict == VERDICT_STOP || taker->held_count == MAX_HELD_ROWS)
			return verdict;
	}
	return VERDICT_PASSED;
}

static ScanResult
end_scan(Taker *taker, Scan *scan)
{
	change_flush(&taker->changes);
	group_gate_reset(&taker->groups);
	return scan_end(scan);
}

/* The tenant with no name has the untagged messages too, and those are the older. */
static TurnOutcome
offer_turn(void *argument, int rank, TenantKey tenant, ScanResult *left)
{
	Taker *taker = argument;
	int64 epoch = liveness_epoch();
	int before = taker->count;

	*left = SCAN_LEFT_NOTHING;
	taker->options.rank = rank;
	for (TenantKey key = tenant == TENANT_NONE ? TENANT_UNTAGGED : tenant; key <= tenant; key++)
	{
		Blocker limit;
		Verdict verdict;
		ScanResult result;
		Scan *scan;

		taker->options.subset.tenant = key;
		scan = scan_begin(&taker->changes.tables, taker->queue, &taker->options);
		verdict = take_for_tenant(taker, scan, &limit);
		result = end_scan(taker, scan);
		if (verdict == VERDICT_TAKEN)
			return TURN_SERVED;
		if (verdict == VERDICT_STOP)
			return taker->count > before && taker->request->sink != NULL ? TURN_SERVED_LAST
																		 : TURN_STOPPED;
		left->blocker = blocker_merge(&left->blocker,
									  verdict == VERDICT_HELD ? &limit : &result.blocker, epoch);
		left->first_delayed = Min(left->first_delayed, result.first_delayed);
	}
	return TURN_PASSED;
}

/* Gives false if it has read all that there is. */
static bool
make_pass(Taker *taker)
{
	ScanOptions *options = &taker->options;
	Verdict verdict;
	Scan *scan;

	if (options->is_for_tenant)
		return tenant_turns_serve(&taker->changes.tables, taker->queue, options, offer_turn,
								  taker) != TURN_PASSED;

	scan = scan_begin(&taker->changes.tables, taker->queue, options);
	verdict = take_in_order(taker, scan);
	end_scan(taker, scan);
	if (verdict == VERDICT_HELD)
	{
		options->subset = (MessageSubset){0};
		options->is_for_tenant = true;
		options->is_one_off = false;
	}
	return verdict != VERDICT_PASSED;
}

int
take_messages(const Destination *queue, TakeRequest *request, Snapshot snapshot)
{
	bool has_tenants = queue->tenant_property != NULL;
	Limiter limiter;
	Taker taker;

	if (queue->paused)
		return 0;

	taker.queue = queue;
	taker.request = request;
	taker.count = taker.held_count = 0;
	taker.bytes = 0;
	taker.room = request->max_messages;
	taker.needs_flush = false;
	change_begin(&taker.changes);
	taker.limiter = has_tenants || limit_is_on(queue) ? &limiter : NULL;
	if (taker.limiter != NULL)
	{
		limit_begin(&limiter, &taker.changes.tables, queue, request->sink != NULL);
		taker.changes.now = limiter.now;
	}
	taker.groups =
		(GroupGate){&taker.changes.tables, queue, taker.changes.now, request->lease_ms > 0, NULL};
	taker.options =
		(ScanOptions){.purpose = filter_is_stable(request->filter) ? SCAN_RECEIVE : SCAN_UNHINTED,
					  .tag = filter_tag(request->filter),
					  .subset = filter_subset(request->filter, queue->id.key),
					  .is_one_off = filter_is_one_off(request->filter),
					  .snapshot = snapshot,
					  .now = taker.changes.now};

	/* One who asks for a certain message takes nobody's turn. */
	taker.options.is_for_tenant =
		has_tenants && taker.options.subset.id == 0 && taker.options.subset.correlation == 0;
	while (taker.room > 0 && make_pass(&taker))
		CHECK_FOR_INTERRUPTS();

	if (taker.limiter != NULL && request->mode == ACK_CLIENT)
		limit_count_batch(&limiter, taker.count);
	change_end(&taker.changes);
	if (taker.limiter != NULL)
		limit_end(&limiter);
	if (taker.count == 0 && request->will_listen)
		stats_note_empty(queue->id);
	if (taker.needs_flush && taker.changes.claim.writer.lsn != InvalidXLogRecPtr)
		XLogFlush(taker.changes.claim.writer.lsn);
	if (taker.count > 0 && request->sink != NULL && limit_is_on_rate(queue) &&
		queue->rate_period_ms > BRIEF_PERIOD_MS)
		XLogFlush(XactLastRecEnd);
	return taker.count;
}

void
take_prepare(const Destination *queue)
{
	if (limit_is_on_flight(queue))
		limit_prepare(queue);
	if (queue->tenant_property != NULL)
		take_is_possible(queue);
}

bool
take_is_possible(const Destination *queue)
{
	return take_messages(queue, &(TakeRequest){.max_messages = 1}, NULL) > 0;
}
