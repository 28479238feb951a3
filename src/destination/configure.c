/*
 * configure.c
 *	  Changes a destination's settings, and pauses it.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/mistake.h"
#include "base/name.h"
#include "destination/configure.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "lock/locks.h"
#include "message/tags.h"
#include "queue/count.h"
#include "queue/event_log.h"
#include "queue/limit.h"
#include "session/effects.h"
#include "session/rights.h"
#include "shmem/hint.h"

/* Long enough for the worker to have heard of the new settings. */
#define MAINTAIN_AFTER_MS 100

static DestinationRows
begin_change(const Destination *destination)
{
	DestinationRows rows = removal_lock_for_change(destination->id.key, destination->kind, NULL);

	if (rows.current == NULL)
		resolve_fail_unknown(destination->name);
	return rows;
}

/* The change may have made messages receivable, or spent, so the worker has a look. */
static void
end_change(const DestinationRows *rows, bool changed)
{
	if (changed)
	{
		destination_replace(rows, rows->current);
		effects_plan_maintenance(effects_of(rows->current->id),
								 duration_add(segment_clock(), MAINTAIN_AFTER_MS));
	}
	lock_release(LOCK_CATALOG_KEY, rows->current->id.key);
}

static void
check_target(const char *name, const char *target)
{
	Destination *existing;

	if (target == NULL)
		return;
	resolve_check_name(target);
	if (strcmp(name, target) == 0 || name_is_generated(target))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" cannot take the dead letters or expired messages of \"%s\"", target,
					   name),
				errhint("Name another queue, and not a temporary one."));
	existing = resolve_with_right(target, RIGHT_SEND);
	if (existing == NULL)
		name_check_new(target);
	if (existing != NULL && existing->kind != KIND_QUEUE)
		resolve_fail_kind(target, existing->kind,
						  "Dead letters and expired messages go to a queue.");
}

/* Gives whether anything differs. */
static bool
apply(Destination *destination, const Configuration *configuration)
{
	bool changed = false;

	for (SettingId id = 0; id < SETTING_COUNT; id++)
		if (configuration->is_given[id] &&
			!setting_is_equal(destination, &configuration->values, id))
		{
			setting_set(destination, id, setting_get(&configuration->values, id));
			changed = true;
		}
	return changed;
}

/* The settings of delivery belong to each subscription. */
static void
warn_if_unused_by_topic(const char *name, const Configuration *configuration)
{
	bool is_unused = false;

	for (SettingId id = 0; id < SETTING_COUNT; id++)
		is_unused |= configuration->is_given[id] && !setting_table[id].is_for_topics;
	if (is_unused)
		mistake_warn(
			psprintf(
				"only default_ttl_ms, dedupe_window_ms and retention_ms have an effect on topic \"%s\"",
				name),
			"Configure each of its subscriptions instead.");
}

static void
warn_if_idle(const Destination *queue, const char *setting, bool is_idle, const char *needed)
{
	if (is_idle)
		mistake_warn(
			psprintf("%s has no effect on \"%s\" without %s", setting, queue->name, needed),
			psprintf("Give %s to jmsq.configure too.", needed));
}

/* Only of what this call has turned on. */
static void
warn_of_idle_settings(const Destination *queue, const Configuration *configuration)
{
	const Destination *given = &configuration->values;
	const struct
	{
		SettingId id;
		bool is_on;
		SettingId needs;
		bool has_it;
	} needs[] = {
		{SETTING_REDELIVERY_MULTIPLIER, given->redelivery_multiplier > 1,
		 SETTING_REDELIVERY_DELAY_MS, queue->redelivery_delay_ms > 0},
		{SETTING_MAX_REDELIVERY_DELAY_MS, given->max_redelivery_delay_ms > 0,
		 SETTING_REDELIVERY_DELAY_MS, queue->redelivery_delay_ms > 0},
		{SETTING_REDELIVERY_JITTER, given->redelivery_jitter > 0, SETTING_REDELIVERY_DELAY_MS,
		 queue->redelivery_delay_ms > 0},
		{SETTING_RATE_PERIOD_MS, given->rate_period_ms != DEFAULT_RATE_PERIOD_MS, SETTING_RATE,
		 queue->rate > 0 || queue->tenant_property != NULL},
		{SETTING_TENANT_MAX_IN_FLIGHT, given->tenant_max_in_flight > 0, SETTING_TENANT_PROPERTY,
		 queue->tenant_property != NULL},
		{SETTING_TENANT_RATE, given->tenant_rate > 0, SETTING_TENANT_PROPERTY,
		 queue->tenant_property != NULL},
	};

	for (size_t i = 0; i < lengthof(needs); i++)
		warn_if_idle(queue, setting_table[needs[i].id].name,
					 configuration->is_given[needs[i].id] && needs[i].is_on && !needs[i].has_it,
					 setting_table[needs[i].needs].name);
}

static void
wake_all(const Destination *queue)
{
	effects_of(queue->id)->ready += PG_INT32_MAX;
}

Destination *
configure_destination(const char *name, const Configuration *configuration)
{
	Destination *destination = resolve_with_right(name, RIGHT_MANAGE);
	DestinationRows rows;

	check_target(name, configuration->values.dead_letter_queue);
	check_target(name, configuration->values.expiry_queue);
	if (destination == NULL)
		destination = create_to_manage(name, CREATE_QUEUE, NULL);
	if (destination->kind == KIND_TOPIC)
		warn_if_unused_by_topic(name, configuration);

	rows = begin_change(destination);
	if (configuration->is_given[SETTING_RETENTION_MS] &&
		configuration->values.retention_ms > rows.current->retention_ms)
		event_log_forget_old(rows.current);
	end_change(&rows, apply(rows.current, configuration));
	if (destination->kind != KIND_TOPIC)
		warn_of_idle_settings(rows.current, configuration);
	if (limit_is_on(destination))
		wake_all(destination);
	return resolve_name(name);
}

/*
 * The queue's row is replaced too, which keeps other changes and a drop out until the transaction
 * ends.  Once is enough: every further version would have to be read by each later call.
 */
static bool
end_tenant_change(const DestinationRows *rows, text *tenant, TenantLimit limit, bool changed)
{
	Destination *queue = rows->current;
	TenantKey key = tags_tenant_key(queue, tenant);
	bool is_replaced = queue->has_tenant_limits && TransactionIdIsValid(queue->inserter);

	if (changed)
	{
		queue->has_tenant_limits = true;
		tenant_limit_write(queue, key, tenant, limit);
		hint_reopen_limited_tenant(queue->id, key);
		wake_all(queue);
	}
	end_change(rows, changed && !is_replaced);
	return changed;
}

bool
configure_tenant(const char *name, text *tenant, int32 max_in_flight, int32 rate)
{
	Destination *queue = resolve_queue(name, RIGHT_MANAGE);
	DestinationRows rows;
	TenantLimit old;
	bool changed;

	if (queue == NULL)
		queue = create_to_manage(name, CREATE_QUEUE, NULL);
	rows = begin_change(queue);
	old = tenant_limit_read(rows.current, tags_tenant_key(queue, tenant));
	changed = end_tenant_change(&rows, tenant, (TenantLimit){max_in_flight, rate, old.paused},
								old.max_in_flight != max_in_flight || old.rate != rate);
	warn_if_idle(queue, "a tenant's limit",
				 rows.current->tenant_property == NULL && (max_in_flight > 0 || rate > 0),
				 "tenant_property");
	if (max_in_flight > 0)
		limit_prepare(queue);
	return changed;
}

/* One can be paused ahead of its messages, but a mistyped name would stop nobody. */
static void
note_if_unknown(const Destination *queue, text *tenant)
{
	if (tenant != NULL && !count_knows_tenant(queue, tags_tenant_key(queue, tenant)))
		ereport(
			NOTICE,
			errmsg("tenant \"%s\" has no messages in \"%s\"", text_to_cstring(tenant), queue->name),
			errhint("Case and spaces count. jmsq.tenants lists those that have some."));
}

bool
configure_tenant_paused(const char *name, text *tenant, bool paused)
{
	DestinationRows rows = begin_change(resolve_existing_queue(name, RIGHT_MANAGE));
	TenantLimit old;
	bool changed;

	if (paused && rows.current->tenant_property == NULL)
		ereport(
			ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("%s \"%s\" has no tenants", destination_kind_name(rows.current->kind), name),
			errhint(
				"Give tenant_property to jmsq.configure, or stop all its messages with jmsq.pause."));
	old = tenant_limit_read(rows.current, tags_tenant_key(rows.current, tenant));
	changed = end_tenant_change(&rows, tenant, (TenantLimit){old.max_in_flight, old.rate, paused},
								old.paused != paused);
	if (paused)
		note_if_unknown(rows.current, tenant);
	return changed;
}

void
configure_paused(const char *name, bool paused)
{
	DestinationRows rows = begin_change(resolve_existing_queue(name, RIGHT_MANAGE));
	bool changed = rows.current->paused != paused;

	rows.current->paused = paused;
	end_change(&rows, changed);
	if (changed && !paused)
		wake_all(rows.current);
}
