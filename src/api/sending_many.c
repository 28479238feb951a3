/*
 * sending_many.c
 *	  The SQL functions send_many and reserve_ids, with which a client saves round trips.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "api/args.h"
#include "api/arrays.h"
#include "api/result.h"
#include "api/sending.h"
#include "base/duration.h"
#include "message/properties.h"
#include "ops/foreign_header.h"
#include "ops/reservation.h"
#include "session/connection.h"

enum
{
	ARG_BODY_BYTES = ARG_TOPIC + 1,
	ARG_MISSING_OK,
	ARG_ID,
	ARG_RESERVATION,
	ARG_SENT_AFTER_MS,
	ARG_COUNT
};

static const char *const names[ARG_COUNT] = {
	"destinations", "bodies",		   "priorities",   "ttls_ms", "delays_ms",	"persistent",
	"properties",	"correlation_ids", "reply_tos",	   "types",	  "group_ids",	"group_seqs",
	"deliver_ats",	"dedupe_keys",	   "body_types",   "topics",  "body_bytes", "missing_ok",
	"ids",			"reservations",	   "sent_after_ms"};

/* Which arguments have elements of variable length. */
static const bool is_varlena[ARG_COUNT] = {
	[ARG_DESTINATION] = true, [ARG_PROPERTIES] = true, [ARG_CORRELATION_ID] = true,
	[ARG_REPLY_TO] = true,	  [ARG_TYPE] = true,	   [ARG_GROUP_ID] = true,
	[ARG_DEDUPE_KEY] = true,  [ARG_BODY_TYPE] = true,  [ARG_RESERVATION] = true};

SQL_FUNCTION(jmsq_send_many);
SQL_FUNCTION(jmsq_reserve_ids);

static bool
fits_previous(const ParallelArrays *arrays, int number, int position)
{
	NullableDatum last = arrays_element(arrays, number, position - 1);
	NullableDatum next = arrays_element(arrays, number, position);

	if (number == ARG_BODY || (last.isnull && next.isnull))
		return true;
	if (last.isnull || next.isnull || number == ARG_DEDUPE_KEY)
		return false;
	if (number == ARG_ID)
		return (uint64) DatumGetInt64(next.value) - (uint64) DatumGetInt64(last.value) == 1;
	return number == ARG_BODY_BYTES || last.value == next.value ||
		   (is_varlena[number] && datumIsEqual(last.value, next.value, false, -1));
}

/* Does the message at "position" differ from the one before only in its body and its next id? */
static bool
continues_run(const ParallelArrays *arrays, int position)
{
	for (int number = 0; number < ARG_COUNT; number++)
		if (arrays->lengths[number] > 0 && !fits_previous(arrays, number, position))
			return false;
	return true;
}

/* Where the run that starts here ends.  A dedupe key, even in a property, is for one message. */
static int
end_of_run(const ParallelArrays *arrays, int start)
{
	NullableDatum properties = arrays_element(arrays, ARG_PROPERTIES, start);
	int end = start + 1;

	if (!properties.isnull && foreign_header_has_dedupe_key(DatumGetJsonbP(properties.value)))
		return end;
	while (end < arrays->length && continues_run(arrays, end))
		end++;
	return end;
}

static void
read_bodies(const ParallelArrays *arrays, int start, SendRequest *request)
{
	bool is_binary = !arrays_element(arrays, ARG_BODY_BYTES, start).isnull;
	Datum *bodies = palloc(request->count * sizeof(Datum));
	bool *nulls = palloc(request->count * sizeof(bool));

	for (int i = 0; i < request->count; i++)
	{
		NullableDatum body =
			arrays_element(arrays, is_binary ? ARG_BODY_BYTES : ARG_BODY, start + i);

		if (is_binary && !arrays_element(arrays, ARG_BODY, start + i).isnull)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("message %d has both a text and a binary body", start + i + 1),
					errhint("Make its element of bodies or of body_bytes NULL."));
		bodies[i] = body.value;
		nulls[i] = body.isnull;
	}
	body_prepare(&request->converter, is_binary ? BYTEAOID : TEXTOID,
				 arg_keyword(arrays_row(arrays, start), ARG_BODY_TYPE, "body_type"));
	request->bodies = bodies;
	request->body_is_null = nulls;
}

/* Has the message before the one at "position" shown the same reservation to be genuine? */
static bool
repeats_reservation(const ParallelArrays *arrays, int position)
{
	return position > 0 && !arrays_element(arrays, ARG_ID, position - 1).isnull &&
		   fits_previous(arrays, ARG_DESTINATION, position) &&
		   fits_previous(arrays, ARG_RESERVATION, position);
}

/* "reservation" lasts from run to run, since a signature costs as much as storing a message. */
static void
read_reserved(const ParallelArrays *arrays, int start, SendRequest *request,
			  Reservation *reservation)
{
	FunctionCallInfo fcinfo = arrays_row(arrays, start);

	if (PG_ARGISNULL(ARG_ID))
		return;
	if (!repeats_reservation(arrays, start))
		*reservation = reservation_accept(
			arg_required_string(fcinfo, ARG_RESERVATION, "reservation"), request->destination);
	request->reserved.first_id = PG_GETARG_INT64(ARG_ID);
	reservation_check_ids(reservation, request->reserved.first_id, request->count);
	request->reserved.sent_at =
		PG_ARGISNULL(ARG_SENT_AFTER_MS)
			? TIME_NEVER
			: duration_add(reservation->made_at,
						   arg_duration(fcinfo, ARG_SENT_AFTER_MS, "sent_after_ms", 0, 0));
}

static void
send_run(const ParallelArrays *arrays, int start, int count, Reservation *reservation,
		 ResultSet *result)
{
	FunctionCallInfo row = arrays_row(arrays, start);
	SendRequest request = sending_read_request(row, arg_bool(row, ARG_TOPIC, false));
	int64 *ids = palloc0(count * sizeof(int64));
	bool was_sent;

	request.count = count;
	request.may_be_gone = arg_bool(row, ARG_MISSING_OK, false);
	read_reserved(arrays, start, &request, reservation);
	read_bodies(arrays, start, &request);

	was_sent = send_messages(&request, ids);
	for (int i = 0; i < count; i++)
	{
		result_add_if(result, Int64GetDatum(ids[i]), was_sent);
		result_add_time(result, was_sent ? request.times.sent_at : TIME_NEVER);
		result_add_time(result, was_sent ? request.times.deliver_at : TIME_NEVER);
		result_add_time(result, was_sent ? request.times.expires_at : TIME_NEVER);
		result_end_row(result);
	}
}

/* Neighbours that are alike go as one batch, which is stored a page at a time. */
Datum
jmsq_send_many(PG_FUNCTION_ARGS)
{
	ParallelArrays arrays;
	Reservation reservation = {0};
	ResultSet result;
	MemoryContext run_context;
	MemoryContext caller;

	connection_begin_write("jmsq.send_many()");
	arrays = arrays_unpack(fcinfo, names, ARG_COUNT, true);
	result_begin(&result, fcinfo);

	run_context = AllocSetContextCreate(CurrentMemoryContext, "jmsq run", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(run_context);
	for (int start = 0, end; start < arrays.length; start = end)
	{
		CHECK_FOR_INTERRUPTS();
		end = end_of_run(&arrays, start);
		send_run(&arrays, start, end - start, &reservation, &result);
		MemoryContextReset(run_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(run_context);
	return (Datum) 0;
}

/* Is one of these properties an order, which can change a message's id and times or refuse it? */
static bool
has_instruction(FunctionCallInfo fcinfo, int number)
{
	int count = 0;
	Datum *elements =
		PG_ARGISNULL(number) ? NULL : arg_text_array(fcinfo, number, "property_names", &count);

	for (int i = 0; i < count; i++)
	{
		const char *name = TextDatumGetCString(elements[i]);

		if (foreign_header_is_known(name) || strcmp(name, PROPERTY_JOIN) == 0)
			return true;
	}
	return false;
}

Datum
jmsq_reserve_ids(PG_FUNCTION_ARGS)
{
	SendRequest request = {0};
	Reservation reservation;
	ResultSet result;
	int64 ttl_ms;

	connection_begin_write("jmsq.reserve_ids()");
	request.destination = arg_name(fcinfo, 0, "destination");
	arg_require(fcinfo, 1, "count");
	request.count = arg_int32(fcinfo, 1, "count", 1, 1);
	request.needs_topic = arg_bool(fcinfo, 2, false);
	request.may_be_gone = arg_bool(fcinfo, 3, false);
	if (request.count > MAX_ARRAY_LENGTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("count %d is more than one call can reserve", request.count),
				errhint("Use at most %d.", MAX_ARRAY_LENGTH));

	result_begin(&result, fcinfo);
	if (send_may_wait(&request, &ttl_ms) && !has_instruction(fcinfo, 4))
	{
		reservation = reservation_make(request.count);
		result_add(&result, Int64GetDatum(reservation.first_id));
		result_add_string(&result, reservation_sign(&reservation, request.destination));
		result_add_time(&result, reservation.made_at);
		result_add_if(&result, Int64GetDatum(ttl_ms), ttl_ms != 0);
		result_end_row(&result);
	}
	return (Datum) 0;
}
