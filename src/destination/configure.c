/*
 * configure.c
 *	  Changes a destination's settings, and pauses it.
 */
#include "postgres.h"

#include "base/duration.h"
#include "base/name.h"
#include "destination/configure.h"
#include "destination/create.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "session/effects.h"
#include "session/rights.h"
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

/* The change may have made messages receivable, or spent, so the worker has a look. */
static void
end_change(const DestinationRows *rows, bool changed)
{
	if (changed)
	{
		destination_replace(rows, rows->current);
		effects_plan_visit(effects_of(rows->current->id),
						   duration_add(segment_clock(), VISIT_AFTER_MS));
	}
	lock_release(LOCK_CATALOG_KEY, rows->current->id.key);
}

static void
check_target(const char *name, const char *target)
{
	Destination *existing;

	if (target == NULL)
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
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg("only default_ttl_ms and dedupe_window_ms have an effect on topic \"%s\"", name),
			errhint("Configure each of its subscriptions instead."));
}

Destination *
configure_destination(const char *name, const Configuration *configuration)
{
	Destination *destination = resolve_with_right(name, RIGHT_MANAGE);
	DestinationRows rows;

	check_target(name, configuration->values.dead_letter_queue);
	check_target(name, configuration->values.expiry_queue);
	if (destination == NULL)
		destination = create_if_missing(name, CREATE_QUEUE, NULL);
	if (destination->kind == KIND_TOPIC)
		warn_if_unused_by_topic(name, configuration);

	rows = begin_change(destination);
	end_change(&rows, apply(rows.current, configuration));
	return rows.current;
}

void
configure_paused(const char *name, bool paused)
{
	DestinationRows rows = begin_change(resolve_existing_queue(name, RIGHT_MANAGE));
	bool changed = rows.current->paused != paused;

	rows.current->paused = paused;
	end_change(&rows, changed);
	if (changed && !paused)
		effects_of(rows.current->id)->ready += PG_INT32_MAX;
}
