/*
 * args.c
 *	  Unpacks and checks the arguments of SQL functions.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "base/compat.h"
#include "base/name.h"
#include "destination/resolve.h"
#include "destination/subscription.h"
#include "message/properties.h"
#include "ops/receive.h"
#include "selector/selector.h"
#include "tables/permission.h"
#include "session/connection.h"
#include "session/transaction.h"

#define MAX_KEYWORD_BYTES 1024

/* About 250,000 years, which keeps every sum well within the range of a timestamp. */
#define MAX_DURATION_MS INT64CONST(8000000000000000)

void
arg_require(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is NULL", name),
				errhint("This argument is required."));
}

bool
arg_bool(FunctionCallInfo fcinfo, int number, bool otherwise)
{
	return PG_ARGISNULL(number) ? otherwise : PG_GETARG_BOOL(number);
}

static int64
at_least(const char *name, int64 value, int64 least)
{
	if (value < least)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s %lld is out of range", name, (long long) value),
				errhint("Use %lld or more.", (long long) least));
	return value;
}

int32
arg_int32(FunctionCallInfo fcinfo, int number, const char *name, int32 least, int32 otherwise)
{
	return PG_ARGISNULL(number) ? otherwise
								: (int32) at_least(name, PG_GETARG_INT32(number), least);
}

int64
arg_int64(FunctionCallInfo fcinfo, int number, const char *name, int64 least, int64 otherwise)
{
	return PG_ARGISNULL(number) ? otherwise : at_least(name, PG_GETARG_INT64(number), least);
}

int64
arg_limit(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? PG_INT64_MAX : arg_int32(fcinfo, number, "max_messages", 1, 1);
}

int64
arg_duration(FunctionCallInfo fcinfo, int number, const char *name, int64 least, int64 otherwise)
{
	int64 ms = arg_int64(fcinfo, number, name, least, otherwise);

	if (ms > MAX_DURATION_MS)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s %lld is out of range", name, (long long) ms),
			errhint("Use at most %lld; the unit is milliseconds.", (long long) MAX_DURATION_MS));
	return ms;
}

int64
arg_timeout(FunctionCallInfo fcinfo, int number, int64 otherwise)
{
	int64 ms = PG_ARGISNULL(number) ? otherwise : PG_GETARG_INT64(number);

	if (ms < TIMEOUT_FOR_EVER)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("timeout_ms %lld is out of range", (long long) ms),
				errhint("Use 0 not to wait, -1 to wait for ever, or a number of milliseconds."));
	return ms;
}

TimestampTz
arg_deliver_at(FunctionCallInfo fcinfo, int number, int delay_number, TimestampTz otherwise)
{
	if (PG_ARGISNULL(number))
		return otherwise;
	if (!PG_ARGISNULL(delay_number))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("delay_ms and deliver_at exclude each other"), errhint("Give one of them."));
	if (TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(number)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("deliver_at is infinite"),
				errhint("Give a real time, or %s to deliver at once.",
						otherwise == TIME_PAST ? "NULL" : "delay_ms => 0"));
	return PG_GETARG_TIMESTAMPTZ(number);
}

int
arg_rank(FunctionCallInfo fcinfo, int number, int otherwise)
{
	int32 priority;

	if (PG_ARGISNULL(number))
		return otherwise;
	priority = PG_GETARG_INT32(number);
	if (priority < 0 || priority > MAX_PRIORITY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("priority %d is out of range", priority),
				errhint("Use 0 (lowest) to 9 (highest)."));
	return MAX_PRIORITY - priority;
}

struct varlena *
arg_properties(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL
								: (struct varlena *) properties_accept(PG_GETARG_JSONB_P(number));
}

Oid
arg_type(FunctionCallInfo fcinfo, int number)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, number);

	if (!OidIsValid(type))
		elog(ERROR, "could not determine the type of the body");
	return type;
}

text *
arg_text(FunctionCallInfo fcinfo, int number, const char *name, int limit)
{
	Size size;

	if (PG_ARGISNULL(number))
		return NULL;
	size = toast_raw_datum_size(PG_GETARG_DATUM(number)) - VARHDRSZ;
	if (size > (Size) limit)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s is too long: %zu bytes", name, size),
				errhint("Use at most %d bytes.", limit));
	return PG_GETARG_TEXT_PP(number);
}

char *
arg_string(FunctionCallInfo fcinfo, int number, const char *name, int limit)
{
	text *value = arg_text(fcinfo, number, name, limit);

	return value == NULL ? NULL : text_to_cstring(value);
}

/* An empty key is mostly a missing one, and would make all such messages one group or one. */
text *
arg_key(FunctionCallInfo fcinfo, int number, const char *name)
{
	text *key = arg_text(fcinfo, number, name, MAX_HEADER_BYTES);

	if (key != NULL && VARSIZE_ANY_EXHDR(key) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is empty", name),
				errhint("Use NULL for none."));
	return key;
}

char *
arg_keyword(FunctionCallInfo fcinfo, int number, const char *name)
{
	char *word = arg_string(fcinfo, number, name, MAX_KEYWORD_BYTES);
	char *end;

	if (word == NULL)
		return NULL;
	while (scanner_isspace(*word))
		word++;
	for (end = word + strlen(word); end > word && scanner_isspace(end[-1]);)
		*--end = '\0';
	return word;
}

char *
arg_selector(FunctionCallInfo fcinfo, int number)
{
	return arg_string(fcinfo, number, "selector", SELECTOR_MAX_BYTES);
}

/* A selector that is NULL or empty by mistake must not mean every message. */
const Filter *
arg_bulk_filter(FunctionCallInfo fcinfo, int number)
{
	const Filter *filter = filter_accept(arg_selector(fcinfo, number));

	if (filter == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("selector is NULL or empty"),
				errhint("To mean every message, use 'TRUE' or leave the selector out."));
	return filter;
}

char *
arg_required_string(FunctionCallInfo fcinfo, int number, const char *name)
{
	arg_require(fcinfo, number, name);
	return TextDatumGetCString(PG_GETARG_DATUM(number));
}

char *
arg_name(FunctionCallInfo fcinfo, int number, const char *name)
{
	char *value = arg_required_string(fcinfo, number, name);

	resolve_check_name(value);
	return value;
}

char *
arg_begin_managing(FunctionCallInfo fcinfo, const char *function, const char *name)
{
	connection_begin_write(function);
	transaction_confirm_durably();
	return arg_name(fcinfo, 0, name);
}

const Destination *
arg_begin_monitoring(FunctionCallInfo fcinfo)
{
	const char *name = arg_required_string(fcinfo, 0, "name");
	const Destination *destination;

	connection_begin_read();
	destination = resolve_name(name);
	return destination != NULL && resolve_is_listed(destination, true) ? destination : NULL;
}

static bool
is_pattern_in_use(const char *pattern)
{
	foreach_ptr (const Permission, grant, permission_read_all())
		if (strcmp(grant->pattern, pattern) == 0)
			return true;
	foreach_ptr (const Destination, subscription, subscription_list_durable())
		if (strcmp(subscription->topic, pattern) == 0)
			return true;
	return resolve_name(pattern) != NULL;
}

char *
arg_pattern(FunctionCallInfo fcinfo, int number, const char *name)
{
	char *value = arg_required_string(fcinfo, number, name);

	name_check_pattern(value, is_pattern_in_use);
	return value;
}

void
arg_fail_null_receipt(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("receipt is NULL"),
			errhint("In auto, transacted and dups_ok mode the message is already gone, unless its "
					"transaction rolls back. To get a receipt, receive with lease_ms or with "
					"ack_mode => 'client'."));
}

Receipt
arg_receipt(Datum value)
{
	text *source = DatumGetTextPP(value);
	Receipt receipt;

	if (!receipt_parse(VARDATA_ANY(source), (int) VARSIZE_ANY_EXHDR(source), &receipt))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("receipt is malformed"),
				errhint("Pass the column \"receipt\" of jmsq.receive unchanged. Only client mode "
						"and leases give one."));
	return receipt;
}

ArrayType *
arg_array(FunctionCallInfo fcinfo, int number, const char *name)
{
	ArrayType *array;

	arg_require(fcinfo, number, name);
	array = PG_GETARG_ARRAYTYPE_P(number);
	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s contains NULL", name),
				errhint("Leave the NULLs out, with array_remove for one."));
	return array;
}

Datum *
arg_text_array(FunctionCallInfo fcinfo, int number, const char *name, int *count)
{
	Datum *elements;

	deconstruct_array(arg_array(fcinfo, number, name), TEXTOID, -1, false, TYPALIGN_INT, &elements,
					  NULL, count);
	return elements;
}
