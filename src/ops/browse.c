/*
 * browse.c
 *	  Lists a queue's messages without taking them.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "destination/resolve.h"
#include "message/subset.h"
#include "ops/browse.h"
#include "queue/browse_order.h"
#include "queue/last_value.h"
#include "session/pending.h"
#include "session/rights.h"

void
browse_messages(const char *name, const Filter *filter, int64 limit, int states, Sink *sink)
{
	Output output = {.queue = resolve_queue(name, RIGHT_BROWSE)};
	ScanOptions options = {.purpose = states & 1 << STATE_DELAYED ? SCAN_ALL : SCAN_UNHINTED,
						   .snapshot = GetActiveSnapshot(),
						   .now = segment_clock()};
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	MessageRow *row;
	BrowseOrder *order;

	if (output.queue == NULL)
		return;
	options.subset = subset_for_filter(filter, output.queue->id.key);
	order = browse_order_begin(&tables, output.queue, &options);
	while (limit > 0 && (row = browse_order_next(order)) != NULL)
	{
		output.state = state_shown(row, output.queue, options.now);
		if ((states & 1 << output.state) == 0 ||
			(output.state != STATE_IN_FLIGHT &&
			 last_value_row_is_superseded(&tables, output.queue, row)))
			continue;

		pending_apply(row);
		message_read(row, &output.message);
		if (filter_matches(filter, &output.message))
		{
			message_fetch_body(&output.message);
			sink->put(sink, &output);
			message_free_body(&output.message);
			limit--;
		}
	}
	browse_order_end(order);
	filter_end_pass(filter);
	table_pair_close(&tables);
}
