/*
 * history.c
 *	  The SQL functions that read history and replay it.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "api/result.h"
#include "message/body.h"
#include "ops/history.h"
#include "ops/replay.h"
#include "session/connection.h"

#define DEFAULT_MAX_ROWS 1000

SQL_FUNCTION(jmsq_history);
SQL_FUNCTION(jmsq_replay);

static void
add_event(ResultSet *result, const Event *event)
{
	const Message *message = &event->message;

	result_add(result, Int64GetDatum(event->at));
	result_add_string(result, event_kind_name(event->kind));
	result_add(result, Int64GetDatum(message->position.id));
	result_add(result, Int32GetDatum(message->delivery.count));
	result_add_stored(result, event->actor);
	result_add_stored(result, event->detail);
	result_add_stored(result, message->body);
	result_add_stored(result, message->body_bytes);
	result_add_string(result, body_type_name(message->body_type));
	result_add_properties(result, message->properties);
	result_add_stored(result, message->correlation_id);
	result_add_stored(result, message->type);
	result_add_stored(result, message->group_id);
	result_add(result, Int64GetDatum(message->sent_at));
	result_end_row(result);
}

static void
add_last_events(ResultSet *result, EventSet *events, int64 count)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "jmsq event", ALLOCSET_DEFAULT_SIZES);
	int64 skipped = events->count - count;
	const Event *event;

	while ((event = event_set_next(events)) != NULL)
		if (--skipped < 0)
		{
			MemoryContextSwitchTo(scratch);
			add_event(result, event);
			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
		}
	MemoryContextDelete(scratch);
}

Datum
jmsq_history(PG_FUNCTION_ARGS)
{
	HistoryQuery query = {.until = TIME_NEVER};
	const Destination *destination;
	const char *name;
	ResultSet result;
	EventSet events;
	int32 max_rows;

	connection_begin_read();
	name = arg_name(fcinfo, 0, "destination");
	query.has_id = !PG_ARGISNULL(1);
	query.id = query.has_id ? PG_GETARG_INT64(1) : 0;
	query.filter = filter_accept(arg_selector(fcinfo, 2));
	query.since = PG_ARGISNULL(3) ? TIME_PAST : PG_GETARG_TIMESTAMPTZ(3);
	max_rows = arg_int32(fcinfo, 4, "max_rows", 1, DEFAULT_MAX_ROWS);

	result_begin(&result, fcinfo);
	destination = history_open(name);
	if (destination == NULL || !history_is_kept(destination))
		return (Datum) 0;
	event_set_begin(&events, GetActiveSnapshot());
	history_choose(&events, destination, query, (int64) max_rows + 1);

	/* Whoever gave a limit expects it. */
	if (events.count > max_rows && max_rows == DEFAULT_MAX_ROWS)
		ereport(WARNING,
				errmsg("history of \"%s\" has more than %d matching events, and only the latest "
					   "are shown",
					   name, max_rows),
				errhint("Raise max_rows, or narrow the search with since, id or selector."));
	add_last_events(&result, &events, max_rows);
	event_set_end(&events);
	filter_end_pass(query.filter);
	return (Datum) 0;
}

Datum
jmsq_replay(PG_FUNCTION_ARGS)
{
	const char *source = arg_begin_managing(fcinfo, "jmsq.replay()", "source");
	const char *target = arg_name(fcinfo, 1, "target");
	TimestampTz until = PG_ARGISNULL(3) ? TIME_NEVER : PG_GETARG_TIMESTAMPTZ(3);
	TimestampTz since;

	if (PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("since is NULL"),
				errhint("Give a time. To replay all that is kept, use '-infinity'."));
	since = PG_GETARG_TIMESTAMPTZ(2);
	if (until < since)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("until is before since"),
				errhint("Give the earlier time first."));
	PG_RETURN_INT64(replay_messages(source, target, since, until, arg_bulk_filter(fcinfo, 4)));
}
