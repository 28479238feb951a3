/*
 * browse.c
 *	  Lists a queue's messages without taking them.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "destination/resolve.h"
#include "ops/browse.h"
#include "queue/browse_order.h"
#include "queue/last_value.h"
#include "session/pending.h"

static void
put(const BrowseRequest *request, Output *output)
{
	if (!request->leaves_bodies)
		message_fetch_body(&output->message);
	request->sink->put(request->sink, output);
	if (!request->leaves_bodies)
		message_free_body(&output->message);
}

void
browse_messages(const char *name, const BrowseRequest *request)
{
	const Filter *filter = request->filter;
	int states = request->states;
	bool skips_reading = request->wants_only_ids && filter_takes_all(filter);
	int64 matched = 0;
	Output output = {.queue = resolve_queue(name, request->rights)};
	ScanOptions options = {.purpose = states & 1 << STATE_DELAYED ? SCAN_ALL : SCAN_UNHINTED,
						   .snapshot = GetActiveSnapshot(),
						   .now = segment_clock()};
	TablePair tables = table_pair_open(STORE_MESSAGE, AccessShareLock);
	MessageRow *row;
	BrowseOrder *order;

	if (output.queue == NULL)
		return;
	options.subset = filter_subset(filter, output.queue->id.key);
	order = browse_order_begin(&tables, output.queue, &options);
	while (matched - request->skip < request->limit && (row = browse_order_next(order)) != NULL)
	{
		output.state = state_shown(row, output.queue, options.now);
		if ((states & 1 << output.state) == 0 ||
			(output.state != STATE_IN_FLIGHT &&
			 last_value_row_is_superseded(&tables, output.queue, row)))
			continue;

		pending_apply(row);
		if (skips_reading)
			output.message.position = row->position;
		else
			message_read(row, &output.message);
		if ((skips_reading || filter_matches(filter, &output.message)) &&
			matched++ >= request->skip)
			put(request, &output);
	}
	browse_order_end(order);
	filter_end_pass(filter);
	table_pair_close(&tables);
}
