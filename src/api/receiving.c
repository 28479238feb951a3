/*
 * receiving.c
 *	  The SQL functions receive and receive_body.
 */
#include "postgres.h"

#include "api/args.h"
#include "api/result.h"
#include "ops/receive.h"
#include "session/connection.h"

#define MAX_MESSAGES_PER_RECEIVE 100000

SQL_FUNCTION(jmsq_receive);
SQL_FUNCTION(jmsq_receive_body);

/* receive_body has the first four. */
enum
{
	ARG_DESTINATION,
	ARG_TIMEOUT_MS,
	ARG_SELECTOR,
	ARG_ACK_MODE,
	ARG_LEASE_MS,
	ARG_MAX_MESSAGES
};

typedef struct BodySink
{
	Sink sink;
	MemoryContext context;
	text *body;
} BodySink;

static void
receive(FunctionCallInfo fcinfo, TakeRequest *request)
{
	const char *name = arg_name(fcinfo, ARG_DESTINATION, "destination");
	int64 timeout_ms = arg_timeout(fcinfo, ARG_TIMEOUT_MS, 0);
	const char *mode = arg_keyword(fcinfo, ARG_ACK_MODE, "ack_mode");

	request->filter = filter_accept(arg_selector(fcinfo, ARG_SELECTOR));
	request->mode = mode != NULL			? settings_parse_ack_mode(mode)
					: request->lease_ms > 0 ? ACK_CLIENT
											: settings_default_ack_mode();
	if (request->lease_ms > 0 && request->mode != ACK_CLIENT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lease_ms cannot be used with ack_mode \"%s\"", mode),
				errhint("A lease implies client mode. Leave ack_mode out."));
	receive_messages(name, request, timeout_ms);
}

/*
 * A result past work_mem goes to a file, which fails if the disk is full.  Then nobody has had the
 * messages, so their attempts are refunded.  That error leaves no buffer locked, as others can.
 */
static void
receive_rows(FunctionCallInfo fcinfo, TakeRequest *request, MessageResult *result)
{
	result_begin_messages(result, fcinfo);
	PG_TRY();
	{
		receive(fcinfo, request);
		result_end_messages(result);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(request->attempts->context);
		if (result->result.is_writing && geterrcode() != ERRCODE_OUT_OF_MEMORY)
			attempts_refund(request->attempts);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

Datum
jmsq_receive(PG_FUNCTION_ARGS)
{
	MessageResult result;
	Attempts attempts = {CurrentMemoryContext};
	TakeRequest request = {.sink = &result.sink, .attempts = &attempts};

	connection_begin_write("jmsq.receive()");
	request.lease_ms = arg_duration(fcinfo, ARG_LEASE_MS, "lease_ms", 1, 0);
	request.max_messages = arg_int32(fcinfo, ARG_MAX_MESSAGES, "max_messages", 1, 1);
	if (request.max_messages > MAX_MESSAGES_PER_RECEIVE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("max_messages %d is more than one receive can take", request.max_messages),
				errhint("Use at most %d, and receive again.", MAX_MESSAGES_PER_RECEIVE));

	receive_rows(fcinfo, &request, &result);
	return (Datum) 0;
}

static void
put_body(Sink *sink, const Output *output)
{
	BodySink *self = (BodySink *) sink;
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->body = pg_detoast_datum_copy(output->message.body);
	MemoryContextSwitchTo(caller);
}

Datum
jmsq_receive_body(PG_FUNCTION_ARGS)
{
	BodySink sink = {{put_body}, CurrentMemoryContext, NULL};
	TakeRequest request = {.max_messages = 1, .needs_text = true, .sink = &sink.sink};

	connection_begin_write("jmsq.receive_body()");
	receive(fcinfo, &request);
	if (sink.body == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(sink.body);
}
