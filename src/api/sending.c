/*
 * sending.c
 *	  The SQL functions send, send_batch, send_returning, publish and reply.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/args.h"
#include "api/result.h"
#include "api/sending.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"
#include "session/connection.h"

SQL_FUNCTION(jmsq_send);
SQL_FUNCTION(jmsq_send_batch);
SQL_FUNCTION(jmsq_send_returning);
SQL_FUNCTION(jmsq_publish);
SQL_FUNCTION(jmsq_reply);

static SendRequest
default_request(const char *destination)
{
	return (SendRequest){.destination = destination,
						 .headers = {.position.rank = MAX_PRIORITY - settings.default_priority,
									 .persistent = settings.default_persistent},
						 .ttl_ms = TTL_DEFAULT,
						 .deliver_at = TIME_PAST};
}

static SendRequest
read_request(FunctionCallInfo fcinfo, const char *destination_argument)
{
	SendRequest request = default_request(arg_name(fcinfo, ARG_DESTINATION, destination_argument));
	Message *headers = &request.headers;

	headers->position.rank = arg_rank(fcinfo, ARG_PRIORITY, headers->position.rank);
	request.ttl_ms = arg_duration(fcinfo, ARG_TTL_MS, "ttl_ms", 0, TTL_DEFAULT);
	request.delay_ms = arg_duration(fcinfo, ARG_DELAY_MS, "delay_ms", 0, 0);
	request.deliver_at = arg_deliver_at(fcinfo, ARG_DELIVER_AT, ARG_DELAY_MS, TIME_PAST);
	headers->persistent = arg_bool(fcinfo, ARG_PERSISTENT, headers->persistent);
	headers->properties = arg_properties(fcinfo, ARG_PROPERTIES);
	headers->correlation_id =
		arg_text(fcinfo, ARG_CORRELATION_ID, "correlation_id", MAX_HEADER_BYTES);
	headers->reply_to = arg_text(fcinfo, ARG_REPLY_TO, "reply_to", MAX_HEADER_BYTES);
	headers->type = arg_text(fcinfo, ARG_TYPE, "type", MAX_HEADER_BYTES);
	headers->group_id = arg_key(fcinfo, ARG_GROUP_ID, "group_id");
	headers->group_seq = arg_int32(fcinfo, ARG_GROUP_SEQ, "group_seq", 1, 0);
	return request;
}

static Datum
send_body(FunctionCallInfo fcinfo, SendRequest *request, const char *body_type)
{
	int64 id;

	body_prepare(&request->converter, arg_type(fcinfo, ARG_BODY), body_type);
	request->bodies = &fcinfo->args[ARG_BODY].value;
	request->body_is_null = &fcinfo->args[ARG_BODY].isnull;
	request->count = 1;
	if (!send_messages(request, &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

SendRequest
sending_read_request(FunctionCallInfo fcinfo, bool publish)
{
	SendRequest request = read_request(fcinfo, publish ? "topic" : "destination");
	text *dedupe_key = arg_key(fcinfo, ARG_DEDUPE_KEY, "dedupe_key");

	request.needs_topic = publish;
	request.dedupe_key = dedupe_key == NULL ? NULL : text_to_cstring(dedupe_key);
	return request;
}

static Datum
send_or_publish(FunctionCallInfo fcinfo, bool publish, SendRequest *request)
{
	*request = sending_read_request(fcinfo, publish);
	return send_body(fcinfo, request, arg_keyword(fcinfo, ARG_BODY_TYPE, "body_type"));
}

Datum
jmsq_send(PG_FUNCTION_ARGS)
{
	SendRequest request;

	connection_begin_write("jmsq.send()");
	return send_or_publish(fcinfo, false, &request);
}

Datum
jmsq_publish(PG_FUNCTION_ARGS)
{
	SendRequest request;

	connection_begin_write("jmsq.publish()");
	return send_or_publish(fcinfo, true, &request);
}

Datum
jmsq_send_returning(PG_FUNCTION_ARGS)
{
	SendRequest request;
	ResultSet result;

	connection_begin_write("jmsq.send_returning()");
	result_begin(&result, fcinfo);
	result_add(&result, send_or_publish(fcinfo, arg_bool(fcinfo, ARG_TOPIC, false), &request));
	result_add_time(&result, request.times.sent_at);
	result_add_time(&result, request.times.deliver_at);
	result_add_time(&result, request.times.expires_at);
	result_end_row(&result);
	return (Datum) 0;
}

Datum
jmsq_reply(PG_FUNCTION_ARGS)
{
	SendRequest request;

	connection_begin_write("jmsq.reply()");
	request = default_request(arg_name(fcinfo, 0, "reply_to"));
	request.may_be_gone = true;
	request.headers.correlation_id = arg_text(fcinfo, 2, "correlation_id", MAX_HEADER_BYTES);
	request.headers.properties = arg_properties(fcinfo, 3);
	return send_body(fcinfo, &request, NULL);
}

static void
read_bodies(FunctionCallInfo fcinfo, SendRequest *request)
{
	ArrayType *array;
	Datum *bodies;
	bool *nulls;
	int16 length;
	bool by_value;
	char alignment;

	arg_require(fcinfo, ARG_BODY, "bodies");
	array = PG_GETARG_ARRAYTYPE_P(ARG_BODY);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("a batch must be a one-dimensional array"),
				errhint("To send arrays as bodies, convert each with to_jsonb first."));

	body_prepare(&request->converter, ARR_ELEMTYPE(array),
				 arg_keyword(fcinfo, ARG_BODY_TYPE - 1, "body_type"));
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &bodies, &nulls,
					  &request->count);
	request->bodies = bodies;
	request->body_is_null = nulls;
}

Datum
jmsq_send_batch(PG_FUNCTION_ARGS)
{
	SendRequest request;
	ResultSet result;
	int64 *ids;

	connection_begin_write("jmsq.send_batch()");
	request = read_request(fcinfo, "destination");
	read_bodies(fcinfo, &request);
	result_begin(&result, fcinfo);

	ids = palloc(request.count * sizeof(int64));
	send_messages(&request, ids);
	for (int i = 0; i < request.count; i++)
	{
		result_add(&result, Int64GetDatum(ids[i]));
		result_end_row(&result);
	}
	return (Datum) 0;
}
