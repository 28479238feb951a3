/*
 * body.c
 *	  Turns an SQL value of any type into a message's body.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/settings.h"
#include "message/body.h"

static const struct
{
	BodyType type;
	const char *name;
	const char *jms_name;
} body_types[] = {
	{BODY_NONE, "none", "Message"},			  {BODY_TEXT, "text", "TextMessage"},
	{BODY_BYTES, "bytes", "BytesMessage"},	  {BODY_MAP, "map", "MapMessage"},
	{BODY_OBJECT, "object", "ObjectMessage"}, {BODY_STREAM, "stream", "StreamMessage"},
};

const char *
body_type_name(BodyType type)
{
	for (size_t i = 0; i < lengthof(body_types); i++)
		if (body_types[i].type == type)
			return body_types[i].name;
	elog(ERROR, "unrecognized body type: %d", (int) type);
}

static BodyType
parse_body_type(const char *keyword)
{
	for (size_t i = 0; i < lengthof(body_types); i++)
		if (pg_strcasecmp(keyword, body_types[i].name) == 0 ||
			pg_strcasecmp(keyword, body_types[i].jms_name) == 0)
			return body_types[i].type;
	ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
			errmsg("body_type \"%s\" is not known", keyword),
			errhint("Use text, bytes, object, map, stream or none."));
}

static bool
is_json(const BodyConverter *converter)
{
	return converter->type == JSONOID || converter->type == JSONBOID || converter->is_row ||
		   converter->is_array;
}

void
body_prepare(BodyConverter *converter, Oid type, const char *requested)
{
	*converter = (BodyConverter){.type = type, .was_requested = requested != NULL};
	if (type != TEXTOID && type != BYTEAOID)
	{
		bool is_varlena;

		converter->type = getBaseType(type);
		converter->is_row = type_is_rowtype(converter->type);
		converter->is_array = type_is_array(converter->type);
		getTypeOutputInfo(converter->type, &converter->output_function, &is_varlena);
	}
	converter->body_type = requested != NULL			 ? parse_body_type(requested)
						   : converter->type == BYTEAOID ? BODY_BYTES
						   : is_json(converter)			 ? BODY_OBJECT
														 : BODY_TEXT;
}

static void
check_size(Size size)
{
	if (size > (Size) settings.max_message_size)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("body of %zu bytes is larger than the limit of %d", size,
					   settings.max_message_size),
				errhint("Send a reference to the data, or raise jmsq.max_message_size."));
}

/* Measures a toasted value before fetching it. */
static struct varlena *
fetch_within_limit(Datum value)
{
	check_size(toast_raw_datum_size(value) - VARHDRSZ);
	return PG_DETOAST_DATUM_PACKED(value);
}

static Datum
to_text(const BodyConverter *converter, Datum value)
{
	if (converter->type == TEXTOID || converter->type == VARCHAROID || converter->type == JSONOID)
		return value;
	if (converter->is_row)
		return DirectFunctionCall1(row_to_json, value);
	if (converter->is_array)
		return DirectFunctionCall1(array_to_json, value);

	/* As a cast gives it; the output function would say "t". */
	if (converter->type == BOOLOID)
		return DirectFunctionCall1(booltext, value);
	return CStringGetTextDatum(OidOutputFunctionCall(converter->output_function, value));
}

/* Is valid JSON a map's object or a stream's array, with no other inside and no empty key? */
static bool
is_flat(text *body, BodyType type)
{
	const char *json = VARDATA_ANY(body);
	int length = (int) VARSIZE_ANY_EXHDR(body);
	char opener = type == BODY_MAP ? '{' : '[';
	const char *string_start = NULL;
	bool last_string_was_empty = false;
	int containers = 0;

	for (const char *at = json; at < json + length; at++)
	{
		if (string_start != NULL && *at == '"')
		{
			last_string_was_empty = at == string_start + 1;
			string_start = NULL;
		}
		else if (string_start != NULL)
			at += *at == '\\';
		else if (*at == '"')
			string_start = at;
		else if ((*at == ':' && last_string_was_empty) ||
				 ((*at == '{' || *at == '[') && (++containers > 1 || *at != opener)))
			return false;
	}
	return containers == 1;
}

static bool
is_valid_json(text *body)
{
	JsonLexContext *lexer = makeJsonLexContextCstringLen(
		NULL, VARDATA_ANY(body), (int) VARSIZE_ANY_EXHDR(body), GetDatabaseEncoding(), false);

	return pg_parse_json(lexer, (JsonSemAction *) &nullSemAction) == JSON_SUCCESS;
}

static void
check_json(const BodyConverter *converter, text *body)
{
	BodyType type = converter->body_type;

	if (type != BODY_OBJECT && !is_flat(body, type))
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				type == BODY_MAP ? errmsg("a map body must be a flat JSON object with no empty key")
								 : errmsg("a stream body must be a flat JSON array"),
				errhint("Use body_type => 'object' for JSON of any shape."));
	if (!is_json(converter) && !is_valid_json(body))
		ereport(
			ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
			errmsg("body is not valid JSON, as body_type \"%s\" requires", body_type_name(type)),
			errhint("Leave body_type out to send it as text."));
}

static bool
fits_body_type(const BodyConverter *converter)
{
	if (converter->type == BYTEAOID)
		return converter->body_type == BODY_BYTES || converter->body_type == BODY_OBJECT;
	return converter->body_type != BODY_BYTES && converter->body_type != BODY_NONE;
}

void
body_convert(const BodyConverter *converter, NullableDatum value, Message *message)
{
	message->body = NULL;
	message->body_bytes = NULL;
	message->body_type =
		value.isnull && !converter->was_requested ? BODY_NONE : converter->body_type;
	if (value.isnull)
		return;

	if (!fits_body_type(converter))
		ereport(ERROR, errcode(ERRCODE_JMSQ_MESSAGE_FORMAT),
				errmsg("a body of type %s cannot have body_type \"%s\"",
					   format_type_be(converter->type), body_type_name(converter->body_type)),
				errhint("Cast the body, or leave body_type out."));

	if (converter->type == BYTEAOID)
		message->body_bytes = fetch_within_limit(value.value);
	else
	{
		message->body = fetch_within_limit(to_text(converter, value.value));
		if (converter->body_type != BODY_TEXT)
			check_json(converter, message->body);
	}
}

/* A literal with no cast is text, and a consumer of JSON could not read a text message. */
static bool
can_be(BodyType type, const BodyConverter *converter, text *body)
{
	return (type == BODY_OBJECT ||
			((type == BODY_MAP || type == BODY_STREAM) && is_flat(body, type))) &&
		   (is_json(converter) || is_valid_json(body));
}

void
body_replace(const BodyConverter *converter, NullableDatum value, Message *message)
{
	BodyType old = message->body_type;
	bool was_binary;

	message_fetch_body(message);
	was_binary = message->body_bytes != NULL;
	body_convert(converter, value, message);
	if (message->body_bytes != NULL)
		message->body_type = old == BODY_OBJECT && was_binary ? old : BODY_BYTES;
	else if (message->body != NULL && !was_binary && can_be(old, converter, message->body))
		message->body_type = old;
}
