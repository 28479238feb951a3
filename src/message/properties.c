/*
 * properties.c
 *	  A message's properties: a flat jsonb object, or NULL if it has none.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/name.h"
#include "message/properties.h"

/* jsonb is never this many times larger than its text. */
#define MAX_BINARY_OVERHEAD 8

#define QUOTED_NAME_BYTES 100

typedef enum WhichToCopy
{
	COPY_ALL,
	COPY_GIVEN,	  /* those that a sender gave */
	COPY_OWN,	  /* those that jmsq added */
	COPY_LASTING, /* those that were given, and a barrier's outcome */
	COPY_ALL_BUT_JOIN
} WhichToCopy;

/* Where a sender should put what it gave as a property with a header's name. */
static const struct
{
	const char *name;
	const char *argument;
} headers[] = {
	{"JMSCorrelationID", "correlation_id"},
	{"JMSDeliveryMode", "persistent"},
	{"JMSDeliveryTime", "deliver_at"},
	{"JMSDestination", "destination"},
	{"JMSExpiration", "ttl_ms"},
	{"JMSPriority", "priority"},
	{"JMSReplyTo", "reply_to"},
	{"JMSType", "type"},
	{"JMSXGroupID", "group_id"},
	{"JMSXGroupSeq", "group_seq"},
};

static bool
starts_with(const JsonbValue *key, const char *prefix)
{
	return (size_t) key->val.string.len >= strlen(prefix) &&
		   memcmp(key->val.string.val, prefix, strlen(prefix)) == 0;
}

static bool
is_named(const JsonbValue *key, const char *name)
{
	return (size_t) key->val.string.len == strlen(name) && starts_with(key, name);
}

static bool
is_given(const JsonbValue *key, const JsonbValue *value)
{
	return !starts_with(key, PROPERTY_PREFIX) ||
		   (is_named(key, PROPERTY_JOIN) && value->type != jbvNull);
}

static char *
quotable(const JsonbValue *key)
{
	return pnstrdup(key->val.string.val,
					pg_mbcliplen(key->val.string.val, key->val.string.len, QUOTED_NAME_BYTES));
}

static _Noreturn void
refuse_reserved_name(const char *name)
{
	const char *argument = NULL;

	for (size_t i = 0; i < lengthof(headers); i++)
		if (strcmp(name, headers[i].name) == 0)
			argument = headers[i].argument;
	ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
			errmsg("property name \"%s\" is reserved", name),
			argument != NULL ? errhint("Use the argument %s.", argument)
							 : errhint("Names that start with JMS are set by jmsq, or through an "
									   "argument. Use another name, or the prefix JMS_."));
}

static bool
is_letter_or_digit(char c)
{
	return !IS_HIGHBIT_SET(c) && isalnum((unsigned char) c);
}

/* In any case, and with spaces, quotes or invisible characters around it. */
static bool
looks_like_join(const char *name, int length)
{
	while (length > 0 && !is_letter_or_digit(name[length - 1]))
		length--;
	for (; length > 0 && !is_letter_or_digit(*name); name++)
		length--;
	return length == strlen(PROPERTY_JOIN) && pg_strncasecmp(name, PROPERTY_JOIN, length) == 0;
}

/* An identifier may be of any length, as in JMS. */
static void
check_name(const JsonbValue *key)
{
	const char *name = key->val.string.val;
	int length = key->val.string.len;
	int control;

	if (selector_is_reserved((SelectorString){name, length}))
		refuse_reserved_name(quotable(key));
	if (looks_like_join(name, length) && !is_named(key, PROPERTY_JOIN))
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("property \"%s\" would join no barrier", quotable(key)),
				errhint("Use %s, in that case and with nothing around it.", PROPERTY_JOIN));
	if (length == 0)
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT), errmsg("property name is empty"),
				errhint("Use 1 to %d bytes.", MAX_PROPERTY_NAME_BYTES));
	if (length > MAX_PROPERTY_NAME_BYTES && !selector_is_identifier(name, length))
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("property name \"%s...\" is too long: %d bytes", quotable(key), length),
				errhint("Use 1 to %d bytes.", MAX_PROPERTY_NAME_BYTES));
	if ((control = name_find_control(name, length)) >= 0)
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("property name contains the control character U+%04X", control),
				errhint("Remove it; a line break left over from a file is the usual cause."));
}

static void
check_property(const JsonbValue *key, const JsonbValue *value)
{
	check_name(key);
	if (!IsAJsonbScalar(value))
		ereport(
			ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
			errmsg("property \"%s\" is nested", quotable(key)),
			errhint("Use a string, a number, a boolean or null. Nested data goes in the body."));
}

/* The limit is on the text, which is what the sender can measure. */
static void
check_size(Jsonb *properties)
{
	int size = (int) VARSIZE(properties);

	if (size > MAX_PROPERTIES_BYTES &&
		(size / MAX_BINARY_OVERHEAD > MAX_PROPERTIES_BYTES ||
		 strlen(JsonbToCString(NULL, &properties->root, size)) > (size_t) MAX_PROPERTIES_BYTES))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("properties are larger than 1 MB"),
				errhint("Put large values in the body."));
}

bool
properties_next(JsonbIterator **iterator, JsonbValue *key, JsonbValue *value)
{
	JsonbIteratorToken token;

	CHECK_FOR_INTERRUPTS();
	while ((token = JsonbIteratorNext(iterator, key, true)) != WJB_KEY)
		if (token == WJB_DONE)
			return false;
	JsonbIteratorNext(iterator, value, true);
	return true;
}

Jsonb *
properties_accept(Jsonb *given)
{
	JsonbIterator *iterator = JsonbIteratorInit(&given->root);
	JsonbValue key;
	JsonbValue value;
	bool has_own = false;

	if (!JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("properties are not a JSON object"),
				errhint("Use a flat object, such as {\"region\": \"eu\", \"attempt\": 1}."));
	check_size(given);
	while (properties_next(&iterator, &key, &value))
	{
		check_property(&key, &value);
		has_own |= !is_given(&key, &value);
	}
	if (has_own)
		return (Jsonb *) properties_without_own((struct varlena *) given);
	return JB_ROOT_COUNT(given) == 0 ? NULL : given;
}

static JsonbParseState *
begin_object(void)
{
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	return state;
}

static bool
is_copied(WhichToCopy which, const JsonbValue *key, const JsonbValue *value)
{
	switch (which)
	{
		case COPY_GIVEN:
			return is_given(key, value);
		case COPY_OWN:
			return !is_given(key, value);
		case COPY_LASTING:
			return is_given(key, value) || is_named(key, PROPERTY_FINISHED) ||
				   is_named(key, PROPERTY_ACKNOWLEDGED) || is_named(key, PROPERTY_FAILED);
		case COPY_ALL_BUT_JOIN:
			return !is_named(key, PROPERTY_JOIN);
		case COPY_ALL:
			break;
	}
	return true;
}

/* Adds some of the stored properties to an object.  Gives how many. */
static int
copy_properties(JsonbParseState **state, struct varlena *stored, WhichToCopy which)
{
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;
	int count = 0;

	if (stored == NULL)
		return 0;
	iterator = JsonbIteratorInit(&((Jsonb *) pg_detoast_datum(stored))->root);
	while (properties_next(&iterator, &key, &value))
		if (is_copied(which, &key, &value))
		{
			pushJsonbValue(state, WJB_KEY, &key);
			pushJsonbValue(state, WJB_VALUE, &value);
			count++;
		}
	return count;
}

static struct varlena *
end_object(JsonbParseState **state)
{
	return (struct varlena *) JsonbValueToJsonb(pushJsonbValue(state, WJB_END_OBJECT, NULL));
}

struct varlena *
properties_without_own(struct varlena *stored)
{
	JsonbParseState *state = begin_object();

	return copy_properties(&state, stored, COPY_GIVEN) == 0 ? NULL : end_object(&state);
}

struct varlena *
properties_without_history(struct varlena *stored)
{
	JsonbParseState *state = begin_object();

	return copy_properties(&state, stored, COPY_LASTING) == 0 ? NULL : end_object(&state);
}

struct varlena *
properties_replace(struct varlena *stored, struct varlena *given)
{
	JsonbParseState *state;
	int count;

	if (stored == NULL)
		return given;
	state = begin_object();
	count = copy_properties(&state, given, COPY_GIVEN);
	count += copy_properties(&state, stored, COPY_OWN);
	return count == 0 ? NULL : end_object(&state);
}

static JsonbValue
to_jsonb_value(SelectorValue value)
{
	if (value.type == SELECTOR_STRING)
		return (JsonbValue){.type = jbvString,
							.val.string = {value.string.length, (char *) value.string.data}};
	if (value.type == SELECTOR_INTEGER)
		return (JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(value.integer)};
	Assert(value.type == SELECTOR_NULL);
	return (JsonbValue){.type = jbvNull};
}

/* Of two equal keys, jsonb keeps the later. */
static struct varlena *
copy_with(struct varlena *stored, WhichToCopy which, const char *name, SelectorValue value)
{
	JsonbParseState *state = begin_object();
	JsonbValue key = to_jsonb_value(property_cstring(name));
	JsonbValue added = to_jsonb_value(value);

	copy_properties(&state, stored, which);
	pushJsonbValue(&state, WJB_KEY, &key);
	pushJsonbValue(&state, WJB_VALUE, &added);
	return end_object(&state);
}

struct varlena *
properties_with(struct varlena *stored, const char *name, SelectorValue value)
{
	return copy_with(stored, COPY_ALL, name, value);
}

struct varlena *
properties_of_member(struct varlena *given, const char *barrier)
{
	return copy_with(given, COPY_ALL_BUT_JOIN, PROPERTY_BARRIER, property_cstring(barrier));
}

/* Through text, since the server's own conversions raise errors.  Its LC_NUMERIC is always C. */
static SelectorValue
number_value(Numeric number)
{
	char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number)));
	char *end;
	int64 integer;

	errno = 0;
	integer = strtoi64(digits, &end, 10);
	if (errno == 0 && *end == '\0')
		return property_integer(integer);
	return (SelectorValue){.type = SELECTOR_DOUBLE, .real = strtod(digits, NULL)};
}

bool
properties_has(Jsonb *properties, SelectorString name)
{
	JsonbValue value;

	return properties != NULL &&
		   getKeyJsonValueFromContainer(&properties->root, name.data, name.length, &value) != NULL;
}

SelectorString
properties_respell(Jsonb *properties, SelectorString name)
{
	JsonbIterator *iterator = JsonbIteratorInit(&properties->root);
	JsonbValue key;
	JsonbValue value;

	if (properties_has(properties, name))
		return name;
	while (properties_next(&iterator, &key, &value))
		if (key.val.string.len == name.length &&
			pg_strncasecmp(key.val.string.val, name.data, name.length) == 0)
			return (SelectorString){key.val.string.val, name.length};
	return name;
}

SelectorValue
properties_get(Jsonb *properties, SelectorString name)
{
	JsonbValue value;

	if (properties == NULL ||
		getKeyJsonValueFromContainer(&properties->root, name.data, name.length, &value) == NULL)
		return (SelectorValue){.type = SELECTOR_NULL};

	switch (value.type)
	{
		case jbvString:
			return property_string(value.val.string.val, value.val.string.len);
		case jbvNumeric:
			return number_value(value.val.numeric);
		case jbvBool:
			return (SelectorValue){.type = SELECTOR_BOOLEAN, .boolean = value.val.boolean};
		default:
			return (SelectorValue){.type = SELECTOR_NULL};
	}
}

SelectorValue
properties_get_stored(struct varlena *stored, const char *name)
{
	return properties_get(stored == NULL ? NULL : (Jsonb *) pg_detoast_datum(stored),
						  property_cstring(name).string);
}
