/*
 * fuzz_selector.c
 *	  Parses any bytes as a selector, and evaluates what parses against made-up messages.
 *
 * The input is a byte that picks the encoding, the selector, and after an optional NUL the bytes
 * that decide what each identifier holds.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "mb/pg_wchar.h"

#include "base/errors.h"
#include "selector/selector.h"
#include "shim.h"

#define MESSAGES_PER_INPUT 8

typedef struct Message
{
	const uint8 *bytes;
	size_t size;
	uint32 seed;
	const Selector *selector;
} Message;

static const int encodings[] = {PG_UTF8, PG_LATIN1, PG_EUC_JP, PG_SQL_ASCII};
static const int64 integers[] = {0, 1, -1, 2, PG_INT64_MIN, PG_INT64_MAX, PG_INT32_MIN};
static const double doubles[] = {0.0, -0.0, 1.5, DBL_MAX, DBL_MIN, 0x1p63, INFINITY, NAN};

/* The same identifier always has the same value in one message. */
static SelectorValue
lookup(void *argument, SelectorField field, SelectorString name)
{
	const Message *message = argument;
	uint32 choice = message->seed;
	size_t length;

	REQUIRE(name.length > 0);
	REQUIRE(selector_uses_field(message->selector, field));

	for (int i = 0; i < name.length; i++)
		choice = choice * 31 + (uint8) name.data[i];
	if (message->size > 0)
		choice += message->bytes[choice % message->size];

	switch (choice % 5)
	{
		case 0:
			return (SelectorValue){.type = SELECTOR_BOOLEAN, .boolean = choice % 2 == 0};
		case 1:
			return (SelectorValue){.type = SELECTOR_INTEGER,
								   .integer = integers[choice % lengthof(integers)]};
		case 2:
			return (SelectorValue){.type = SELECTOR_DOUBLE,
								   .real = doubles[choice % lengthof(doubles)]};
		case 3:
			length = choice / 5 % (message->size + 1);
			return (SelectorValue){.type = SELECTOR_STRING,
								   .string = {shim_copy(message->bytes, length), (int) length}};
		default:
			return (SelectorValue){.type = SELECTOR_NULL};
	}
}

/* NULL if it is blank or refused.  A refusal must be a documented one. */
static Selector *
try_parse(const char *source, int length)
{
	jmp_buf handler;
	Selector *selector;

	if (setjmp(handler) != 0)
	{
		shim_error_handler = NULL;
		REQUIRE(shim_error.has_hint);
		if (shim_error.sqlstate == ERRCODE_JMSQ_INVALID_SELECTOR)
			REQUIRE(strstr(shim_error.message, "at position ") != NULL);
		else
			REQUIRE(shim_error.sqlstate == ERRCODE_PROGRAM_LIMIT_EXCEEDED);
		return NULL;
	}
	shim_error_handler = &handler;
	selector = selector_parse(source, length);
	shim_error_handler = NULL;
	return selector;
}

/* An index may be searched for the required value, so no match may lack it. */
static void
check_required_value(Message *message)
{
	static const char name[] = "JMSType";
	const SelectorString *required = selector_required_value(message->selector, SELECTOR_JMS_TYPE);
	SelectorValue value;

	if (required == NULL)
		return;
	value = lookup(message, SELECTOR_JMS_TYPE, (SelectorString){name, sizeof(name) - 1});
	REQUIRE(value.type == SELECTOR_STRING && value.string.length == required->length);
	REQUIRE(memcmp(value.string.data, required->data, required->length) == 0);
}

static bool
has_property(void *argument, SelectorString name)
{
	return (((const Message *) argument)->seed + name.length) % 2 == 0;
}

/* A warning with half a character in it would be an error on its way to the client. */
static void
check_slips(const Selector *selector)
{
	for (const SelectorSlip *slip = selector_slips(selector); slip != NULL; slip = slip->next)
		REQUIRE(shim_is_text(slip->problem) && shim_is_text(slip->remedy));
}

static void
check_blame(Message *message)
{
	const SelectorSlip *slip = selector_blame(message->selector, lookup, has_property, message);

	REQUIRE(slip == NULL || slip->unless.length == 0 || !has_property(message, slip->unless));
}

/* White space changes nothing, and a further condition does. */
static void
check_equality(const Selector *selector, const char *source)
{
	char *padded = psprintf(" %s\n", source);
	char *longer = psprintf("%s OR a", source);

	REQUIRE(selector_equal(selector, try_parse(padded, (int) strlen(padded))));
	REQUIRE(!selector_equal(selector, try_parse(longer, (int) strlen(longer))));
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	size_t length;
	char *source;
	Message message;

	if (size == 0)
		return 0;
	shim_encoding = encodings[data[0] % lengthof(encodings)];
	data++;
	size--;

	length = strnlen((const char *) data, size);
	message.size = length < size ? size - length - 1 : 0;
	message.bytes = data + size - message.size;

	/* The selector must keep no pointer into its source, so that is freed at once. */
	source = malloc(Max(length, 1));
	REQUIRE(source != NULL);
	message.selector = try_parse(memcpy(source, data, length), (int) length);
	free(source);

	source = pnstrdup((const char *) data, length);
	if (message.selector != NULL && shim_is_text(source) && length < SELECTOR_MAX_BYTES / 2)
	{
		check_slips(message.selector);
		check_equality(message.selector, source);
	}

	for (message.seed = 0; message.selector && message.seed < MESSAGES_PER_INPUT; message.seed++)
	{
		if (selector_matches(message.selector, lookup, &message))
		{
			check_required_value(&message);
			check_blame(&message);
		}
	}
	shim_reset();
	return 0;
}
