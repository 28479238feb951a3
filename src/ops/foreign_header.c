/*
 * foreign_header.c
 *	  Other brokers' headers among a message's properties.
 *
 * A program that was written for another broker relies on them.  So each acts as the argument that
 * means the same, or the send is refused.  It is stored like any property.  If the send has the
 * argument too, as when it passes a message on, the argument counts.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "base/compat.h"
#include "base/duration.h"
#include "base/mistake.h"
#include "message/properties.h"
#include "ops/foreign_header.h"

#define MAX_KEY_BYTES 1024
#define SECONDS 1000

/* About 3,000 years.  A larger number is in the wrong unit. */
#define MAX_MS INT64CONST(100000000000000)

typedef enum Intent
{
	INTENT_DELAY,
	INTENT_DELIVER_AT,
	INTENT_EXPIRE,
	INTENT_DEDUPE,
	INTENT_GROUP,
	INTENT_GROUP_SEQ,
	INTENT_LAST_VALUE,
	INTENT_REPEAT,
	INTENT_CONFIGURE
} Intent;

static const char *const remedies[] = {
	[INTENT_DELAY] = "Use the argument delay_ms.",
	[INTENT_DELIVER_AT] = "Use the argument deliver_at.",
	[INTENT_EXPIRE] = "Use the argument ttl_ms.",
	[INTENT_DEDUPE] = "Use the argument dedupe_key.",
	[INTENT_GROUP] = "Use the argument group_id.",
	[INTENT_GROUP_SEQ] = "Use the argument group_seq.",
	[INTENT_LAST_VALUE] = "Set last_value_property with jmsq.configure, or leave it out.",
	[INTENT_REPEAT] = "Leave it out. Use jmsq.schedule to send again and again.",
	[INTENT_CONFIGURE] = "Leave it out, and change the queue's settings with jmsq.configure.",
};

typedef struct ForeignHeader
{
	const char *name; /* in any letter case */
	int length;
	Intent intent;
	int unit_ms;	  /* of a number, if it is not 1 */
	bool is_doubtful; /* it is a method's name, and may well be the application's own property */
} ForeignHeader;

#define NAME(literal) literal, sizeof(literal) - 1

static const ForeignHeader foreign_headers[] = {
	/* Artemis */
	{NAME("_AMQ_SCHED_DELIVERY"), INTENT_DELIVER_AT},
	{NAME("_AMQ_DUPL_ID"), INTENT_DEDUPE},
	{NAME("_AMQ_GROUP_ID"), INTENT_GROUP},
	{NAME("_AMQ_GROUP_SEQUENCE"), INTENT_GROUP_SEQ},
	{NAME("_AMQ_LVQ_NAME"), INTENT_LAST_VALUE},
	{NAME("x-opt-delivery-delay"), INTENT_DELAY},
	{NAME("x-opt-delivery-time"), INTENT_DELIVER_AT},
	/* HornetQ and JBoss */
	{NAME("_HQ_SCHED_DELIVERY"), INTENT_DELIVER_AT},
	{NAME("_HQ_DUPL_ID"), INTENT_DEDUPE},
	{NAME("_HQ_GROUP_ID"), INTENT_GROUP},
	{NAME("_HQ_LVQ_NAME"), INTENT_LAST_VALUE},
	{NAME("JMS_JBOSS_SCHEDULED_DELIVERY"), INTENT_DELIVER_AT},
	/* ActiveMQ */
	{NAME("AMQ_SCHEDULED_DELAY"), INTENT_DELAY},
	{NAME("AMQ_SCHEDULED_TIME"), INTENT_DELIVER_AT},
	{NAME("AMQ_SCHEDULED_CRON"), INTENT_REPEAT},
	{NAME("AMQ_SCHEDULED_PERIOD"), INTENT_REPEAT},
	{NAME("AMQ_SCHEDULED_REPEAT"), INTENT_REPEAT},
	{NAME("x-opt-delivery-cron"), INTENT_REPEAT},
	{NAME("x-opt-delivery-period"), INTENT_REPEAT},
	{NAME("x-opt-delivery-repeat"), INTENT_REPEAT},
	/* RabbitMQ */
	{NAME("x-delay"), INTENT_DELAY},
	{NAME("x-message-ttl"), INTENT_EXPIRE},
	{NAME("x-deduplication-header"), INTENT_DEDUPE},
	{NAME("x-expires"), INTENT_CONFIGURE},
	{NAME("x-dead-letter-exchange"), INTENT_CONFIGURE},
	{NAME("x-dead-letter-routing-key"), INTENT_CONFIGURE},
	{NAME("x-delivery-limit"), INTENT_CONFIGURE},
	{NAME("x-max-length"), INTENT_CONFIGURE},
	/* MQTT */
	{NAME("message-expiry-interval"), INTENT_EXPIRE, SECONDS},
	{NAME("message_expiry_interval"), INTENT_EXPIRE, SECONDS},
	{NAME("messageExpiryInterval"), INTENT_EXPIRE, SECONDS},
	/* NATS */
	{NAME("Nats-Msg-Id"), INTENT_DEDUPE},
	{NAME("Nats-TTL"), INTENT_EXPIRE, SECONDS},
	{NAME("Nats-Schedule"), INTENT_REPEAT},
	{NAME("Nats-Rollup"), INTENT_LAST_VALUE},
	/* Pulsar */
	{NAME("deliverAtTime"), INTENT_DELIVER_AT},
	{NAME("deliver_at_time"), INTENT_DELIVER_AT},
	{NAME("deliverAfter"), INTENT_DELAY, .is_doubtful = true},
	{NAME("deliverAt"), INTENT_DELIVER_AT, .is_doubtful = true},
	/* SQS and Service Bus */
	{NAME("DelaySeconds"), INTENT_DELAY, SECONDS},
	{NAME("MessageDeduplicationId"), INTENT_DEDUPE},
	{NAME("MessageGroupId"), INTENT_GROUP},
	{NAME("JMS_SQS_DeduplicationId"), INTENT_DEDUPE},
	{NAME("ScheduledEnqueueTimeUtc"), INTENT_DELIVER_AT},
	{NAME("x-opt-scheduled-enqueue-time"), INTENT_DELIVER_AT},
};

typedef enum Occasion
{
	OCCASION_SEND,
	OCCASION_SCHEDULING,
	OCCASION_TICK /* a schedule sends, which release 1.1 may have stored with any header */
} Occasion;

/* Nearly every name is ruled out by its length alone. */
static const ForeignHeader *
find_header(const char *name, int length)
{
	for (size_t i = 0; i < lengthof(foreign_headers); i++)
	{
		const ForeignHeader *header = &foreign_headers[i];

		if (header->length == length && pg_strncasecmp(name, header->name, length) == 0)
			return header;
	}
	return NULL;
}

static JsonbIterator *
iterate(struct varlena *properties)
{
	return properties == NULL ? NULL
							  : JsonbIteratorInit(&((Jsonb *) pg_detoast_datum(properties))->root);
}

/* The next one that has a value, or NULL. */
static const ForeignHeader *
next_header(JsonbIterator **iterator, JsonbValue *value)
{
	JsonbValue key;

	while (*iterator != NULL && properties_next(iterator, &key, value))
	{
		const ForeignHeader *header = find_header(key.val.string.val, key.val.string.len);

		if (header != NULL && value->type != jbvNull)
			return header;
	}
	return NULL;
}

/* Does the send get what the header asks for, by jmsq's own means? */
static bool
is_met(Intent intent, const SendRequest *request, List *queues)
{
	switch (intent)
	{
		case INTENT_DELAY:
		case INTENT_DELIVER_AT:
			return request->delay_ms > 0 || request->deliver_at != TIME_PAST;
		case INTENT_EXPIRE:
			return request->ttl_ms != TTL_DEFAULT;
		case INTENT_DEDUPE:
			return request->dedupe_key != NULL;
		case INTENT_GROUP:
			return request->headers.group_id != NULL;
		case INTENT_GROUP_SEQ:
			return request->headers.group_seq != 0;
		case INTENT_LAST_VALUE:
			foreach_ptr (const Destination, queue, queues)
				if (queue->last_value_property != NULL)
					return true;
			return queues == NIL;
		case INTENT_REPEAT:
		case INTENT_CONFIGURE:
			return false;
	}
	pg_unreachable();
}

static char *
text_of(const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvNumeric)
		return numeric_normalize(value->val.numeric);
	return pstrdup(value->val.boolean ? "true" : "false");
}

/* STOMP and HTTP give numbers as strings, and NATS gives them a unit. */
static bool
read_ms(const ForeignHeader *header, const char *text, int64 *ms)
{
	double number;

	if (parse_real(text, &number, 0, NULL))
		number *= Max(header->unit_ms, 1);
	else if (header->intent == INTENT_DELIVER_AT || !parse_real(text, &number, GUC_UNIT_MS, NULL))
		return false;
	if (number > (double) MAX_MS)
		return false;

	/* RabbitMQ negates the delay of a message that has waited. */
	*ms = (int64) Max(number, 0);
	return true;
}

/* Gives what is wrong, or NULL once the request has it. */
static const char *
carry_out(const ForeignHeader *header, const char *text, SendRequest *request)
{
	Intent intent = header->intent;
	bool is_key = intent == INTENT_DEDUPE || intent == INTENT_GROUP;
	int64 number = 0;

	if (intent == INTENT_REPEAT && (strcmp(text, "0") == 0 || *text == '\0'))
		return NULL;
	if (intent == INTENT_LAST_VALUE)
		return "asks for a last-value queue, which this is not";
	if (intent == INTENT_REPEAT || intent == INTENT_CONFIGURE)
		return "asks for what a send cannot do";
	if (is_key && (*text == '\0' || strlen(text) > MAX_KEY_BYTES))
		return "must have 1 to " CppAsString2(MAX_KEY_BYTES) " bytes";
	if (!is_key &&
		(!read_ms(header, text, &number) || (intent == INTENT_GROUP_SEQ && number > PG_INT32_MAX)))
		return intent == INTENT_DELIVER_AT ? "must be a number of milliseconds since 1970"
										   : "must be a number, and within range";

	if (intent == INTENT_DELAY)
		request->delay_ms = number;
	else if (intent == INTENT_DELIVER_AT && number > 0)
		request->deliver_at = (number - duration_since_1970(0)) * USECS_PER_MSEC;
	else if (intent == INTENT_EXPIRE)
		request->ttl_ms = number;
	else if (intent == INTENT_DEDUPE)
		request->dedupe_key = text;
	else if (intent == INTENT_GROUP)
		request->headers.group_id = cstring_to_text(text);
	else if (intent == INTENT_GROUP_SEQ)
		request->headers.group_seq = (int32) number;
	return NULL;
}

/* With one key, all but the first message would be dropped.  With one time, all would be due. */
static bool
is_for_one_of_many(Intent intent, Occasion occasion, const SendRequest *request)
{
	if (occasion != OCCASION_SEND)
		return intent == INTENT_DEDUPE || intent == INTENT_DELIVER_AT;
	return intent == INTENT_DEDUPE && request->count > 1;
}

static void
apply_one(const ForeignHeader *header, const JsonbValue *value, Occasion occasion,
		  SendRequest *request)
{
	const char *remedy = remedies[header->intent];
	const char *problem;

	if (header->is_doubtful)
	{
		mistake_warn(psprintf("property \"%s\" does not delay the message", header->name), remedy);
		return;
	}
	if (is_for_one_of_many(header->intent, occasion, request))
	{
		problem = "is for a single message";
		remedy = "Leave it out of a batch or schedule, or send each message by itself.";
	}
	else
		problem = carry_out(header, text_of(value), request);
	if (problem != NULL && occasion != OCCASION_TICK)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("property \"%s\" is another broker's header, and %s", header->name, problem),
				errhint("%s", remedy));
}

static void
apply_all(SendRequest *request, List *queues, Occasion occasion)
{
	struct varlena *properties = request->headers.properties;
	JsonbIterator *iterator = iterate(properties);
	const ForeignHeader *header;
	JsonbValue value;

	while ((header = next_header(&iterator, &value)) != NULL)
	{
		if (is_met(header->intent, request, queues))
			continue;
		if (properties_get_stored(properties, PROPERTY_SCHEDULE).type == SELECTOR_STRING)
			occasion = OCCASION_TICK;
		apply_one(header, &value, occasion, request);
	}
}

void
foreign_header_apply(SendRequest *request, List *queues)
{
	apply_all(request, queues, OCCASION_SEND);
}

void
foreign_header_check_schedule(SendRequest request, List *queues)
{
	apply_all(&request, queues, OCCASION_SCHEDULING);
}

bool
foreign_header_is_known(const char *name)
{
	return find_header(name, (int) strlen(name)) != NULL;
}

bool
foreign_header_has_dedupe_key(Jsonb *properties)
{
	JsonbIterator *iterator = JsonbIteratorInit(&properties->root);
	const ForeignHeader *header;
	JsonbValue value;

	while (JB_ROOT_IS_OBJECT(properties) && (header = next_header(&iterator, &value)) != NULL)
		if (header->intent == INTENT_DEDUPE)
			return true;
	return false;
}

static bool
has_header(struct varlena *properties, const ForeignHeader *wanted, const char *text)
{
	JsonbIterator *iterator = iterate(properties);
	const ForeignHeader *header;
	JsonbValue value;

	while ((header = next_header(&iterator, &value)) != NULL)
		if (header == wanted && strcmp(text_of(&value), text) == 0)
			return true;
	return false;
}

void
foreign_header_refuse_new(struct varlena *properties, struct varlena *earlier)
{
	JsonbIterator *iterator = iterate(properties);
	const ForeignHeader *header;
	JsonbValue value;

	while ((header = next_header(&iterator, &value)) != NULL)
		if (!header->is_doubtful && header->intent != INTENT_LAST_VALUE &&
			!has_header(earlier, header, text_of(&value)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("property \"%s\" is another broker's header, which only a send acts on",
						   header->name),
					errhint("Leave it out, or give it another name."));
}
