/*
 * browsing.c
 *	  The SQL functions browse, peek and waiting_ids.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "api/args.h"
#include "api/result.h"
#include "base/keyword.h"
#include "ops/browse.h"
#include "session/connection.h"
#include "session/rights.h"

#define PEEK_MESSAGES 20
#define PEEK_BODY_BYTES 1000

SQL_FUNCTION(jmsq_browse);
SQL_FUNCTION(jmsq_peek);
SQL_FUNCTION(jmsq_waiting_ids);

/* browse has the first four. */
enum
{
	ARG_DESTINATION,
	ARG_SELECTOR,
	ARG_MAX_MESSAGES,
	ARG_STATE,
	ARG_SKIP,
	ARG_MAX_BODY_BYTES
};

typedef struct PeekSink
{
	MessageResult messages;
	int32 max_body_bytes;
} PeekSink;

typedef struct IdSink
{
	Sink sink;
	ArrayBuildState *ids;
} IdSink;

static int
parse_states(const char *keyword)
{
	int states = 0;

	for (MessageState state = STATE_READY; state <= STATE_IN_FLIGHT; state++)
		if (keyword_matches(keyword, "all") || keyword_matches(keyword, result_state_name(state)))
			states |= 1 << state;
	if (states == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("state \"%s\" is not known", keyword),
				errhint("Use ready, delayed, in_flight or all."));
	return states;
}

static BrowseRequest
read_request(FunctionCallInfo fcinfo, const char *default_state, Sink *sink)
{
	const char *state = arg_keyword(fcinfo, ARG_STATE, "state");

	return (BrowseRequest){.rights = RIGHT_BROWSE,
						   .filter = filter_accept(arg_selector(fcinfo, ARG_SELECTOR)),
						   .states = parse_states(state != NULL ? state : default_state),
						   .limit = arg_limit(fcinfo, ARG_MAX_MESSAGES),
						   .sink = sink};
}

Datum
jmsq_browse(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, ARG_DESTINATION, "destination");
	MessageResult result;
	BrowseRequest request = read_request(fcinfo, "ready", &result.sink);

	connection_begin_read();
	result_begin_messages(&result, fcinfo);
	browse_messages(name, &request);
	result_end_messages(&result);
	return (Datum) 0;
}

static void
put_start(Sink *sink, const Output *output)
{
	PeekSink *self = (PeekSink *) sink;
	MemoryContext caller = MemoryContextSwitchTo(self->messages.row_context);
	Output cut = *output;
	Size size = message_cut_body(&cut.message, self->max_body_bytes);

	result_add_message(&self->messages.result, &cut);
	result_add(&self->messages.result, Int64GetDatum((int64) size));
	result_end_row(&self->messages.result);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->messages.row_context);
}

Datum
jmsq_peek(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, ARG_DESTINATION, "destination");
	PeekSink sink;
	BrowseRequest request = read_request(fcinfo, "all", &sink.messages.sink);

	if (PG_ARGISNULL(ARG_MAX_MESSAGES))
		request.limit = PEEK_MESSAGES;
	request.skip = arg_int32(fcinfo, ARG_SKIP, "skip", 0, 0);
	request.leaves_bodies = true;
	sink.max_body_bytes =
		arg_int32(fcinfo, ARG_MAX_BODY_BYTES, "max_body_bytes", 0, PEEK_BODY_BYTES);

	connection_begin_read();
	result_begin_messages(&sink.messages, fcinfo);
	sink.messages.sink.put = put_start;
	browse_messages(name, &request);
	result_end_messages(&sink.messages);
	return (Datum) 0;
}

static void
put_id(Sink *sink, const Output *output)
{
	ArrayBuildState *ids = ((IdSink *) sink)->ids;

	accumArrayResult(ids, Int64GetDatum(output->message.position.id), false, INT8OID,
					 ids->mcontext);
}

/* Whoever may purge can learn the count in any case, from a purge that is rolled back. */
Datum
jmsq_waiting_ids(PG_FUNCTION_ARGS)
{
	const char *name = arg_name(fcinfo, ARG_DESTINATION, "destination");
	IdSink sink = {{put_id}, initArrayResult(INT8OID, CurrentMemoryContext, true)};
	BrowseRequest request = {.rights = RIGHT_BROWSE | RIGHT_MANAGE,
							 .filter = arg_bulk_filter(fcinfo, ARG_SELECTOR),
							 .states = 1 << STATE_READY | 1 << STATE_DELAYED,
							 .limit = arg_limit(fcinfo, ARG_MAX_MESSAGES),
							 .leaves_bodies = true,
							 .wants_only_ids = true,
							 .sink = &sink.sink};

	connection_begin_read();
	browse_messages(name, &request);
	return makeArrayResult(sink.ids, CurrentMemoryContext);
}
