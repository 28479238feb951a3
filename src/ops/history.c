/*
 * history.c
 *	  Reads a destination's history.
 *
 * What is shown follows from the retention, the latest cut and the clock.  It does not depend on
 * how far the deleting has got.
 */
#include "postgres.h"

#include "base/mistake.h"
#include "destination/resolve.h"
#include "ops/history.h"
#include "queue/event_log.h"
#include "session/rights.h"
#include "shmem/segment.h"

Destination *
history_open(const char *name)
{
	return resolve_with_right(name, RIGHT_BROWSE);
}

bool
history_is_kept(const Destination *destination)
{
	if (destination->retention_ms == 0)
		mistake_warn(psprintf("%s \"%s\" keeps no history",
							  destination_kind_name(destination->kind), destination->name),
					 "Set retention_ms with jmsq.configure. History starts then.");
	return destination->retention_ms != 0;
}

static bool
matches(const HistoryQuery *query, const Event *event)
{
	return event->at >= query->since && event->at < query->until &&
		   (query->kind == EVENT_NONE || event->kind == query->kind ||
			(event->kind == EVENT_UNROUTED && query->kind == EVENT_PUBLISHED)) &&
		   filter_matches(query->filter, &event->message);
}

void
history_choose(EventSet *set, const Destination *destination, HistoryQuery query, int64 limit)
{
	QueueKey log = destination->id.key;
	TimestampTz horizon = event_log_horizon(destination, segment_clock());
	TimestampTz cut = event_last_cut(&set->tables, log, set->snapshot);

	query.since = Max(query.since, Max(horizon, cut));
	query.has_id = query.has_id || filter_message_id(query.filter, &query.id);
	if (query.since >= query.until)
		return;

	for (int unlogged = 0; unlogged < 2 && store_is_readable(STORE_EVENT, unlogged); unlogged++)
	{
		Store *store = table_pair_get(&set->tables, unlogged);
		EventCursor cursor;
		const Event *event;
		int64 count = 0;

		if (query.has_id)
			event_cursor_open_message(&cursor, store, log, query.id, set->snapshot);
		else
			event_cursor_open(&cursor, store, log, query.since, query.until,
							  limit > 0 ? BackwardScanDirection : ForwardScanDirection,
							  set->snapshot);
		while ((limit == 0 || query.has_id || count < limit) &&
			   (event = event_cursor_next(&cursor)) != NULL)
			if (matches(&query, event))
			{
				if (query.is_strict)
					filter_check_match(query.filter, &event->message);
				event_set_add(set, &cursor, limit > 0 ? event->at : event->message.position.id);
				count++;
			}
		event_cursor_close(&cursor);
	}
}
