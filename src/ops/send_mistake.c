/*
 * send_mistake.c
 * Likely mistakes in a send: other brokers' headers among the properties, and a life that ends too
 * soon.
 *
 * Such a header is stored like any property, and does nothing.  A program that passes messages on
 * from another broker may keep it and give the argument too, and that is no mistake.
 */
#include "postgres.h"

#include "base/mistake.h"
#include "message/properties.h"
#include "ops/send_mistake.h"
#include "tables/destination.h"

typedef enum Intent
{
	INTENT_DELAY,
	INTENT_DELIVER_AT,
	INTENT_REPEAT,
	INTENT_EXPIRE,
	INTENT_DEDUPE,
	INTENT_GROUP,
	INTENT_GROUP_SEQ,
	INTENT_LAST_VALUE,
	INTENT_CONFIGURE
} Intent;

static const char *const remedies[] = {
	[INTENT_DELAY] = "Use the argument delay_ms.",
	[INTENT_DELIVER_AT] = "Use the argument deliver_at.",
	[INTENT_REPEAT] = "Use jmsq.schedule to send again and again, or the argument delay_ms.",
	[INTENT_EXPIRE] = "Use the argument ttl_ms.",
	[INTENT_DEDUPE] = "Use the argument dedupe_key.",
	[INTENT_GROUP] = "Use the argument group_id.",
	[INTENT_GROUP_SEQ] = "Use the argument group_seq.",
	[INTENT_LAST_VALUE] =
		"Name the property in the argument last_value_property of jmsq.configure.",
	[INTENT_CONFIGURE] = "Use dead_letter_queue, max_deliveries or max_length in jmsq.configure.",
};

typedef struct ForeignHeader
{
	const char *name; /* in any letter case */
	int length;
	Intent intent;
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
	{NAME("_HQ_SCHED_DELIVERY"), INTENT_DELIVER_AT},
	{NAME("JMS_JBOSS_SCHEDULED_DELIVERY"), INTENT_DELIVER_AT},
	/* ActiveMQ */
	{NAME("AMQ_SCHEDULED_DELAY"), INTENT_DELAY},
	{NAME("AMQ_SCHEDULED_TIME"), INTENT_DELIVER_AT},
	{NAME("AMQ_SCHEDULED_CRON"), INTENT_REPEAT},
	{NAME("AMQ_SCHEDULED_PERIOD"), INTENT_REPEAT},
	{NAME("AMQ_SCHEDULED_REPEAT"), INTENT_REPEAT},
	/* RabbitMQ */
	{NAME("x-delay"), INTENT_DELAY},
	{NAME("x-message-ttl"), INTENT_EXPIRE},
	{NAME("x-expires"), INTENT_EXPIRE},
	{NAME("x-deduplication-header"), INTENT_DEDUPE},
	{NAME("x-dead-letter-exchange"), INTENT_CONFIGURE},
	{NAME("x-dead-letter-routing-key"), INTENT_CONFIGURE},
	{NAME("x-delivery-limit"), INTENT_CONFIGURE},
	{NAME("x-max-length"), INTENT_CONFIGURE},
	/* MQTT */
	{NAME("message-expiry-interval"), INTENT_EXPIRE},
	{NAME("message_expiry_interval"), INTENT_EXPIRE},
	{NAME("messageExpiryInterval"), INTENT_EXPIRE},
	/* NATS */
	{NAME("Nats-Msg-Id"), INTENT_DEDUPE},
	{NAME("Nats-TTL"), INTENT_EXPIRE},
	{NAME("Nats-Schedule"), INTENT_REPEAT},
	{NAME("Nats-Rollup"), INTENT_LAST_VALUE},
	/* Pulsar */
	{NAME("deliverAfter"), INTENT_DELAY},
	{NAME("deliverAt"), INTENT_DELIVER_AT},
	{NAME("deliverAtTime"), INTENT_DELIVER_AT},
	{NAME("deliver_at_time"), INTENT_DELIVER_AT},
	/* SQS and Service Bus */
	{NAME("DelaySeconds"), INTENT_DELAY},
	{NAME("ScheduledEnqueueTimeUtc"), INTENT_DELIVER_AT},
	{NAME("x-opt-scheduled-enqueue-time"), INTENT_DELIVER_AT},
};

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

static bool
keeps_last_value(List *queues)
{
	ListCell *cell;

	foreach (cell, queues)
		if (((const Destination *) lfirst(cell))->last_value_property != NULL)
			return true;
	return false;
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
			return keeps_last_value(queues);
		case INTENT_REPEAT:
		case INTENT_CONFIGURE:
			return false;
	}
	pg_unreachable();
}

void
send_mistake_check_properties(const SendRequest *request, List *queues)
{
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;

	if (request->headers.properties == NULL)
		return;
	iterator = JsonbIteratorInit(&((Jsonb *) pg_detoast_datum(request->headers.properties))->root);
	while (properties_next(&iterator, &key, &value))
	{
		const ForeignHeader *header = find_header(key.val.string.val, key.val.string.len);

		if (header != NULL && value.type != jbvNull && !is_met(header->intent, request, queues))
			mistake_warn(
				psprintf("property \"%s\" is another broker's header, and has no effect here",
						 header->name),
				remedies[header->intent]);
	}
}

void
send_mistake_check_expiry(const SendRequest *request)
{
	if (request->times.expires_at != TIME_NEVER &&
		request->times.expires_at <= request->times.deliver_at)
		mistake_warn("message expires before it is due",
					 "The delay and ttl_ms both count from the send. Add the delay to ttl_ms.");
}
