/*
 * schedule.c
 *	  Makes, pauses, runs and removes schedules.  worker/scheduler.c finds those that are due.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datum.h"

#include "base/compat.h"
#include "base/duration.h"
#include "base/errors.h"
#include "base/name.h"
#include "base/nearest.h"
#include "destination/resolve.h"
#include "message/properties.h"
#include "ops/foreign_header.h"
#include "ops/schedule.h"
#include "session/connection.h"
#include "session/rights.h"
#include "shmem/segment.h"
#include "tables/job_home.h"

/* An unknown name is left for the first send to create, so that it can still become a topic. */
static void
check_destination(const Schedule *schedule)
{
	const char *name = schedule->destination;
	SendRequest request = {
		.headers = schedule->message, .ttl_ms = schedule->ttl_ms, .deliver_at = TIME_PAST};
	Destination *destination;

	if (name_is_generated(name))
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
				errmsg("a schedule cannot send to \"%s\"", name),
				errhint("Names that start with \"jmsq.\" end with their connection. Use a lasting "
						"queue or topic."));
	destination = resolve_with_right(name, RIGHT_SEND);
	if (destination == NULL)
		name_check_visible(name);
	else if (destination->kind == KIND_SUBSCRIPTION)
		resolve_fail_kind(name, KIND_SUBSCRIPTION, "Schedule a message for its topic.");

	foreign_header_check_schedule(request, destination != NULL ? list_make1(destination) : NIL);
}

static bool
is_owned(const Schedule *schedule)
{
	return rights_role_exists(schedule->owner) && has_privs_of_role(GetUserId(), schedule->owner);
}

/* Who is not the owner needs these rights on the destination. */
static void
lock_for_change(ScheduleLock *lock, const char *name, int rights)
{
	const Schedule *current;

	schedule_lock(lock, schedule_key(name));
	current = lock->current;
	if (current == NULL)
		return;
	if (strcmp(current->name, name) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("name \"%s\" has the same digest as another schedule's", name),
				errhint("Use a different name."));
	if (!is_owned(current) && (rights_on(GetUserId(), current->destination) & rights) != rights)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: schedule \"%s\" belongs to another role", name),
				errhint("Only its owner, or a role with %s on its destination, can do this.",
						rights == RIGHT_ALL ? "all rights" : "the manage right"));
}

static bool
is_same_value(const void *a, const void *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return datum_image_eq(PointerGetDatum(a), PointerGetDatum(b), false, -1);
}

static bool
sends_the_same(const Schedule *a, const Schedule *b)
{
	const Message *first = &a->message;
	const Message *second = &b->message;

	return strcmp(a->destination, b->destination) == 0 && a->missed == b->missed &&
		   a->ttl_ms == b->ttl_ms && first->position.rank == second->position.rank &&
		   first->body_type == second->body_type && is_same_value(first->type, second->type) &&
		   is_same_value(first->group_id, second->group_id) &&
		   is_same_value(first->properties, second->properties) &&
		   is_same_value(first->body, second->body) &&
		   is_same_value(first->body_bytes, second->body_bytes);
}

/* The stored zone is compared by name, since this server may not know it any longer. */
static bool
has_same_times(const Schedule *current, const Schedule *wanted, const Cron *cron)
{
	Cron stored;

	if (strcmp(current->timezone, wanted->timezone) != 0)
		return false;
	stored = cron_compile(current->cron, current->timezone, current->origin);
	return cron_is_equal(&stored, cron);
}

TimestampTz
schedule_set(Schedule *wanted, const Cron *cron)
{
	const Schedule *current;
	ScheduleLock lock;
	bool same_times;

	check_destination(wanted);
	lock_for_change(&lock, wanted->name, RIGHT_ALL);
	current = lock.current;
	same_times = current != NULL && has_same_times(current, wanted, cron);

	if (job_home_claim(lock.key))
		connection_announce_jobs();

	/* A plain spelling does take the place of an ambiguous one. */
	if (same_times && sends_the_same(current, wanted) && rights_role_exists(current->owner) &&
		cron_ambiguity(current->cron, current->timezone).message == NULL)
	{
		schedule_unlock(&lock);
		return current->next_at;
	}

	wanted->owner = GetUserId();
	wanted->last_at = current != NULL ? current->last_at : TIME_PAST;

	/*
	 * A new message for the same times loses no time that is due, and does not restart a period.
	 * After a step back of the clock, the last time that was sent can lie ahead.
	 */
	wanted->origin = same_times ? current->origin : cron->origin;
	wanted->owed_at =
		same_times ? current->owed_at : cron_next(cron, Max(cron->origin, wanted->last_at));
	wanted->next_at = current != NULL && schedule_is_paused(current) ? TIME_NEVER : wanted->owed_at;
	schedule_replace(&lock, wanted);
	schedule_unlock(&lock);
	connection_announce_jobs();
	return wanted->next_at;
}

bool
schedule_remove(const char *name)
{
	ScheduleLock lock;

	lock_for_change(&lock, name, RIGHT_ALL);
	schedule_replace(&lock, NULL);
	job_home_forget(lock.key);
	schedule_unlock(&lock);
	if (lock.current != NULL)
		connection_announce_jobs();
	return lock.current != NULL;
}

static _Noreturn void
fail_unknown(const char *name)
{
	List *names = NIL;
	const char *hint;

	foreach_ptr (Schedule, schedule, schedule_list(PG_INT32_MAX))
		if (schedule_is_listed(schedule))
			names = lappend(names, schedule->name);
	hint = nearest_hint(name, names);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("schedule \"%s\" does not exist", name),
			errhint("%s", hint != NULL ? hint : "The view jmsq.schedules has their names."));
}

static Schedule *
lock_to_manage(ScheduleLock *lock, const char *name)
{
	lock_for_change(lock, name, RIGHT_MANAGE);
	if (lock->current == NULL)
		fail_unknown(name);
	return lock->current;
}

bool
schedule_set_paused(const char *name, bool paused)
{
	ScheduleLock lock;
	Schedule *schedule = lock_to_manage(&lock, name);
	bool changes = schedule_is_paused(schedule) != paused;

	if (changes)
	{
		if (!paused)
		{
			Cron cron = cron_compile(schedule->cron, schedule->timezone, schedule->origin);

			schedule->owed_at = cron_next(&cron, Max(segment_clock(), schedule->last_at));
		}
		schedule->next_at = paused ? TIME_NEVER : schedule->owed_at;
		schedule->last_error = NULL;
		schedule_replace(&lock, schedule);
	}

	/* In a copy of a template, to resume a schedule is to ask for it. */
	if (!paused)
		changes |= job_home_claim(lock.key);
	schedule_unlock(&lock);
	if (changes)
		connection_announce_jobs();
	return changes;
}

static int64
send_message(const Schedule *schedule, TimestampTz time)
{
	const Message *message = &schedule->message;
	Datum body = PointerGetDatum(message->body != NULL ? message->body : message->body_bytes);
	bool body_is_null = message->body == NULL && message->body_bytes == NULL;
	SendRequest request = {.destination = schedule->destination,
						   .headers = *message,
						   .ttl_ms = schedule->ttl_ms,
						   .deliver_at = TIME_PAST,
						   .bodies = &body,
						   .body_is_null = &body_is_null,
						   .count = 1};
	int64 id;

	request.headers.persistent = true;
	request.headers.properties = properties_with(
		properties_with(message->properties, PROPERTY_SCHEDULE, property_cstring(schedule->name)),
		PROPERTY_SCHEDULED_AT, property_integer(duration_since_1970(time)));
	body_prepare(&request.converter, message->body_bytes != NULL ? BYTEAOID : TEXTOID,
				 body_type_name(message->body_type));
	send_messages(&request, &id);
	return id;
}

/*
 * The body was converted when it was scheduled, so this runs none of anybody's code, and it is safe
 * to take the owner's identity.  If it fails, the rollback restores the user.
 */
int64
schedule_send(const Schedule *schedule, TimestampTz time)
{
	int security;
	Oid user;
	Loan earlier;
	volatile int64 id = 0;

	if (!rights_role_exists(schedule->owner))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the role that made the schedule no longer exists"));

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(schedule->owner,
						   security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
	earlier = rights_lend(&schedule->stored_owner, schedule->destination, RIGHTS_OF_SCHEDULE);
	PG_TRY();
	{
		id = send_message(schedule, time);
	}
	PG_FINALLY();
	{
		rights_end_loan(earlier);
	}
	PG_END_TRY();
	SetUserIdAndSecContext(user, security);
	return id;
}

int64
schedule_run(const char *name)
{
	ScheduleLock lock;
	const Schedule *schedule = lock_to_manage(&lock, name);

	schedule_unlock(&lock);
	return schedule_send(schedule, segment_clock());
}

bool
schedule_is_listed(const Schedule *schedule)
{
	return rights_on(GetUserId(), schedule->destination) != 0 || is_owned(schedule) ||
		   rights_may_monitor();
}
