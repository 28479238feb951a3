/*
 * name_mistake.c
 *	  Likely mistakes in a destination's name: other brokers' wildcards, lists and addresses.
 *
 * Each of these is a legal name, and jmsq takes it letter for letter.
 */
#include "postgres.h"

#include "base/mistake.h"
#include "base/name.h"
#include "base/name_mistake.h"
#include "base/pattern.h"

#define USE_TEMPORARY "Use the name that jmsq.create_temporary_queue() returns."
#define USE_SHARED                                                                                 \
	"Call jmsq.subscribe with the topic and a name, and let each consumer receive from that name."

typedef struct AddressForm
{
	const char *prefix; /* in any letter case */
	const char *remedy; /* NULL if what follows the last separator is the name */
} AddressForm;

static const AddressForm address_forms[] = {
	/* Artemis and ActiveMQ, also as Camel writes them */
	{"queue:", NULL},
	{"topic:", NULL},
	{"jms:", NULL},
	{"activemq:", NULL},
	{"jms.queue.", NULL},
	{"jms.topic.", NULL},
	{"dynamicQueues/", NULL},
	{"dynamicTopics/", NULL},
	{"java:/jms/queue/", NULL},
	{"java:/jms/topic/", NULL},
	{"temp-queue:", USE_TEMPORARY},
	{"temp-topic:", "Use the name that jmsq.create_temporary_topic() returns."},
	{"ActiveMQ.Advisory.", "There are no advisories. Read jmsq.stats, or call jmsq.health()."},
	/* RabbitMQ, and STOMP */
	{"amqp://", NULL},
	{"amqps://", NULL},
	{"/queue/", NULL},
	{"/queues/", NULL},
	{"/amq/queue/", NULL},
	{"/topic/", NULL},
	{"/exchange/", "There are no exchanges. Publish to a topic that is named as the routing key."},
	{"/exchanges/", "There are no exchanges. Publish to a topic that is named as the routing key."},
	{"/temp-queue/", USE_TEMPORARY},
	{"amq.rabbitmq.reply-to", USE_TEMPORARY},
	/* MQTT */
	{"$share/", USE_SHARED},
	{"$queue/", USE_SHARED},
	{"$delayed/", "Use the topic's own name, and the argument delay_ms."},
	/* Pulsar */
	{"persistent://", NULL},
	{"non-persistent://", NULL},
	/* SQS */
	{"arn:aws:sqs:", "Use the queue's name alone, which follows the last colon."},
};

static void
warn(const char *name, const char *fact, const char *remedy)
{
	mistake_warn(psprintf("name \"%s\" %s", name, fact), remedy);
}

/* "queue:" and its like are addresses before "//", or before more of their kind. */
static const char *
strip_address(const char *name, const char *prefix)
{
	const char *rest = name + strlen(prefix);

	if (rest[-1] == ':')
	{
		if (pg_strncasecmp(rest, "queue:", 6) == 0 || pg_strncasecmp(rest, "topic:", 6) == 0)
			rest += 6;
		else if (strncmp(rest, "//", 2) != 0)
			return NULL;
		return rest + strspn(rest, "/");
	}
	return strstr(prefix, "://") != NULL ? strrchr(name, '/') + 1 : rest;
}

/* NULL if the name is no address. */
static const char *
remedy_for_address(const char *name)
{
	const char *mark;

	for (size_t i = 0; i < lengthof(address_forms); i++)
	{
		const AddressForm *form = &address_forms[i];
		const char *bare;

		if (pg_strncasecmp(name, form->prefix, strlen(form->prefix)) != 0)
			continue;
		if (form->remedy != NULL)
			return form->remedy;
		if ((bare = strip_address(name, form->prefix)) != NULL)
			return psprintf("Use the name alone: \"%s\".", bare);
	}

	/* Artemis's address::queue, ActiveMQ's queue?option=value, and its virtual topics */
	if ((mark = strstr(name, "::")) != NULL && mark != name && mark[2] != '\0')
		return psprintf("Use the queue's or subscription's name alone: \"%s\".", mark + 2);
	if ((mark = strchr(name, '?')) != NULL && mark != name && strchr(mark, '=') != NULL)
		return psprintf("Use the name alone: \"%.*s\". Options go to jmsq.configure.",
						(int) (mark - name), name);
	if (strncmp(name, "Consumer.", 9) == 0 && strstr(name, ".VirtualTopic.") != NULL)
		return USE_SHARED;
	return NULL;
}

/* The pattern that is meant by a name with another broker's wildcards, or NULL. */
static char *
translate_wildcards(const char *name)
{
	char *pattern = NULL;

	for (const char *word = name;; word++)
	{
		size_t length = strcspn(word, "./");

		/* MQTT's "+", SQL's "%", and the ">" of ActiveMQ and NATS */
		if (length == 1 && strchr("+%>", *word) != NULL)
		{
			if (pattern == NULL)
				pattern = pstrdup(name);
			pattern[word - name] = *word == '+' ? '*' : '#';
		}
		word += length;
		if (*word == '\0')
			break;
	}
	for (char *slash = pattern; slash != NULL && (slash = strchr(slash, '/')) != NULL;)
		*slash = '.';
	return pattern;
}

void
name_mistake_warn(const char *name)
{
	const char *remedy;
	const char *pattern;

	/* It is named after its queue, which has had the warning. */
	if (name_is_dead_letter_queue(name))
		return;

	if (name_invisible_edge(name) != 0)
		warn(name, "begins or ends with an invisible character", NAME_HINT_INVISIBLE);
	if (strchr(name, ',') != NULL)
		warn(
			name, "is one name, not a list",
			"Make two calls, or one for each name. To send to several, publish to a topic; to wait "
			"for several, use jmsq.wait.");
	if ((remedy = remedy_for_address(name)) != NULL)
		warn(name, "is taken as it is, not as an address", remedy);

	if ((pattern = translate_wildcards(name)) != NULL)
		warn(name, "has another broker's wildcard, which is an ordinary character here",
			 psprintf("Use \"%s\" in jmsq.subscribe or jmsq.grant.%s", pattern,
					  strchr(name, '/') != NULL ? " Words are split by dots, in topics too." : ""));
	else if (pattern_has_wildcard(name) && (strstr(name, "-.*") || strstr(name, "_.*")))
		warn(name, "is not a regular expression",
			 "\"*\" is one word between dots, and \"#\" any number, as in \"orders.#\".");
}
