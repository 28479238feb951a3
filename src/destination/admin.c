/*
 * admin.c
 *	  Configures, pauses and drops destinations, and grants rights on them.
 */
#include "postgres.h"

#include "utils/acl.h"

#include "base/duration.h"
#include "base/errors.h"
#include "base/name.h"
#include "destination/admin.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "session/effects.h"
#include "session/rights.h"
#include "store/cache.h"
#include "store/locks.h"

/* Long enough for the worker to have heard of the new settings. */
#define VISIT_AFTER_MS 100

static DestinationRows
begin_change(const Destination *destination)
{
	DestinationRows rows = removal_lock_for_change(destination->id.key, destination->kind);

	if (rows.current == NULL)
		resolve_fail_unknown(destination->name);
	return rows;
}

static void
end_change(const DestinationRows *rows, bool changed)
{
	if (changed)
		destination_replace(rows, rows->current);
	lock_release(LOCK_CATALOG_KEY, rows->current->id.key);
}

static void
check_target(const char *name, const char *target)
{
	Destination *existing;

	if (target == NULL || *target == '\0')
		return;
	name_check(target);
	if (strcmp(name, target) == 0 || name_is_generated(target))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" cannot take the dead letters or expired messages of \"%s\"", target,
					   name),
				errhint("Name another queue, and not a temporary one."));
	existing = resolve_with_right(target, RIGHT_SEND);
	if (existing != NULL && existing->kind != KIND_QUEUE)
		resolve_fail_kind(target, existing->kind,
						  "Dead letters and expired messages go to a queue.");
}

static bool
set_number(int64 *setting, int64 value)
{
	if (value == SETTING_KEPT || value == *setting)
		return false;
	*setting = value;
	return true;
}

static bool
set_name(char **setting, char *value)
{
	if (value == NULL || strcmp(value, *setting != NULL ? *setting : "") == 0)
		return false;
	*setting = *value != '\0' ? value : NULL;
	return true;
}

/* Gives whether anything differs. */
static bool
apply(Destination *destination, const Configuration *changes)
{
	int64 max_deliveries = destination->max_deliveries;
	bool changed = set_number(&max_deliveries, changes->max_deliveries);

	destination->max_deliveries = (int32) max_deliveries;
	if (changes->redelivery_multiplier != SETTING_KEPT)
	{
		changed |= changes->redelivery_multiplier != destination->redelivery_multiplier;
		destination->redelivery_multiplier = changes->redelivery_multiplier;
	}
	changed |= set_number(&destination->redelivery_delay_ms, changes->redelivery_delay_ms);
	changed |= set_number(&destination->max_redelivery_delay_ms, changes->max_redelivery_delay_ms);
	changed |= set_name(&destination->dead_letter_queue, changes->dead_letter_queue);
	changed |= set_name(&destination->expiry_queue, changes->expiry_queue);
	changed |= set_number(&destination->default_ttl_ms, changes->default_ttl_ms);
	changed |= set_number(&destination->max_length, changes->max_length);
	changed |= set_number(&destination->dedupe_window_ms, changes->dedupe_window_ms);
	return changed;
}

/* The settings of delivery belong to each subscription. */
static void
warn_if_unused_by_topic(const char *name, const Configuration *changes)
{
	if (changes->max_deliveries != SETTING_KEPT || changes->redelivery_delay_ms != SETTING_KEPT ||
		changes->redelivery_multiplier != SETTING_KEPT ||
		changes->max_redelivery_delay_ms != SETTING_KEPT || changes->dead_letter_queue != NULL ||
		changes->expiry_queue != NULL || changes->max_length != SETTING_KEPT)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg("only default_ttl_ms and dedupe_window_ms have an effect on topic \"%s\"", name),
			errhint("Configure each of its subscriptions instead."));
}

void
admin_configure(const char *name, const Configuration *changes)
{
	Destination *destination = resolve_with_right(name, RIGHT_MANAGE);
	DestinationRows rows;

	check_target(name, changes->dead_letter_queue);
	check_target(name, changes->expiry_queue);
	if (destination == NULL)
		destination = create_if_missing(name, CREATE_QUEUE, NULL);
	if (destination->kind == KIND_TOPIC)
		warn_if_unused_by_topic(name, changes);

	rows = begin_change(destination);
	end_change(&rows, apply(rows.current, changes));
	if (rows.current->max_deliveries != destination->max_deliveries)
		effects_plan_visit(effects_of(destination->id),
						   duration_add(segment_clock(), VISIT_AFTER_MS));
}

void
admin_set_paused(const char *name, bool paused)
{
	DestinationRows rows = begin_change(resolve_existing_queue(name, RIGHT_MANAGE));
	bool changed = rows.current->paused != paused;

	rows.current->paused = paused;
	end_change(&rows, changed);
	if (changed && !paused)
		effects_of(rows.current->id)->ready += PG_INT32_MAX;
}

/* Those with a pattern stay, since they are not this topic's alone. */
static void
drop_subscriptions(const Destination *topic, bool force)
{
	int count;
	QueueKey *keys = cache_subscribers(topic, &count);

	for (int i = 0; i < count; i++)
	{
		Destination *subscription = resolve_key(keys[i]);

		if (subscription == NULL || subscription->kind != KIND_SUBSCRIPTION ||
			strcmp(subscription->topic, topic->name) != 0)
			continue;
		if (!force)
			ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
					errmsg("topic \"%s\" has subscriptions", topic->name),
					errhint("Unsubscribe them first, or use force => true to drop them too."));
		if (!name_is_generated(subscription->name))
			rights_require(subscription->name, RIGHT_MANAGE);
		removal_remove(keys[i], REMOVE_ALWAYS);
	}
}

bool
admin_drop(const char *name, bool force)
{
	Destination *destination;

	if (!name_is_generated(name))
		rights_require(name, RIGHT_MANAGE);
	if (resolve_name(name) == NULL)
		return false;

	destination = resolve_with_right(name, RIGHT_MANAGE);
	if (destination == NULL ||
		!removal_remove(destination->id.key, force ? REMOVE_ALWAYS : REMOVE_IF_EMPTY))
		return false;
	if (destination->kind == KIND_TOPIC)
		drop_subscriptions(destination, force);
	return true;
}

void
admin_change_rights(const char *pattern, const char *role, int added, int removed)
{
	bool is_public = pg_strcasecmp(role, "public") == 0;
	Oid role_id = get_role_oid(role, true);

	if (!OidIsValid(role_id) && !is_public)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("role \"%s\" does not exist", role),
				errhint("Give the name as pg_roles shows it, with no quotes, or \"public\"."));
	permission_change(pattern, role_id, added, removed, true);
}
