/*
 * lint_name.c
 * Likely mistakes in a selector's identifiers: names that people take for a header's, and are not.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "selector/lint.h"

/* The most bytes of a name that are quoted, or searched for a likeness. */
#define QUOTED_BYTES 64

#define OWN_PREFIX "JMS_jmsq_"

#define USE_COLUMN(column) "Selectors cannot see it. Read the column " column " of jmsq.browse."
#define USE_MODE "Use JMSDeliveryMode, which is 'PERSISTENT' or 'NON_PERSISTENT'."
#define USE_ID "Use JMSMessageID, as in JMSMessageID = 'ID:42'."
#define USE_TIME "Use JMSTimestamp, in milliseconds since 1970."
#define USE_COUNT "Use JMSXDeliveryCount, which is above 0 for a message that has been delivered."
#define USE_ORIGIN "Use " OWN_PREFIX "original_destination."

typedef struct Misnomer
{
	const char *name; /* in any letter case */
	const char *remedy;
} Misnomer;

/* A sender may use each of these for a property, so it is a mistake only where none did. */
static const Misnomer lookalikes[] = {
	/* The columns of jmsq.message */
	{"id", USE_ID},
	{"body", "Selectors never see the body. Send the value as a property."},
	{"delivery_count", USE_COUNT},
	{"redelivered", USE_COUNT},
	{"receipt", "Pass a receipt to jmsq.ack, jmsq.release or jmsq.reject."},
	{"destination", USE_COLUMN("destination")},
	{"priority", "Use JMSPriority."},
	{"properties", "Name the property itself, as in region = 'EU'."},
	{"body_type", USE_COLUMN("body_type")},
	{"body_bytes", "Selectors never see the body. Send the value as a property."},
	{"correlation_id", "Use JMSCorrelationID."},
	{"reply_to", USE_COLUMN("reply_to")},
	{"type", "Use JMSType."},
	{"group_id", "Use JMSXGroupID."},
	{"group_seq", "Use JMSXGroupSeq."},
	{"persistent", USE_MODE},
	{"sent_at", USE_TIME},
	{"deliver_at", USE_COLUMN("deliver_at")},
	{"expires_at", USE_COLUMN("expires_at")},
	{"lease_expires_at", USE_COLUMN("lease_expires_at")},
	{"holder_pid", USE_COLUMN("holder_pid")},
	{"state", "Selectors cannot see it. Use the argument state of jmsq.browse."},
	{"user_id", "Use JMSXUserID."},
	{"app_id", "Use JMSXAppID."},
	{"producer_txid", "Use JMSXProducerTXID, which is a string."},
	{"consumer_txid", USE_COLUMN("consumer_txid")},
	{"received_at", USE_COLUMN("received_at")},
	/* An argument of jmsq.send */
	{"dedupe_key", "Selectors cannot see it. Send the key as a property too."},
	/* AMQP's and RabbitMQ's */
	{"message_id", USE_ID},
	{"messageId", USE_ID},
	{"correlationId", "Use JMSCorrelationID."},
	{"replyTo", USE_COLUMN("reply_to")},
	{"delivery_mode", USE_MODE},
	{"routing_key",
	 "Put it in the topic's name, and subscribe to a pattern such as orders.*.paid."},
	/* Artemis's and ActiveMQ's */
	{"AMQAddress", USE_COLUMN("destination")},
	{"AMQCorrelationID", "Use JMSCorrelationID."},
	{"AMQDurable", USE_MODE},
	{"AMQExpiration", USE_COLUMN("expires_at")},
	{"AMQGroupID", "Use JMSXGroupID."},
	{"AMQPriority", "Use JMSPriority."},
	{"AMQSize", "Selectors never see the body. Send its size as a property."},
	{"AMQTimestamp", USE_TIME},
	{"AMQUserID", USE_ID},
	{"_AMQ_GROUP_ID", "Use JMSXGroupID."},
	{"_AMQ_GROUP_SEQUENCE", "Use JMSXGroupSeq."},
	{"_AMQ_ORIG_ADDRESS", USE_ORIGIN},
	{"_AMQ_ORIG_QUEUE", USE_ORIGIN},
	{"_AMQ_SCHED_DELIVERY", USE_COLUMN("deliver_at")},
	{"_AMQ_VALIDATED_USER", "Use JMSXUserID."},
	{"dlqDeliveryFailureCause", "Use " OWN_PREFIX "reason or " OWN_PREFIX "detail."},
};

/* What JMS or another provider defines, and selectors cannot see. */
static const Misnomer unseen_headers[] = {
	{"JMSActiveMQBrokerInTime", USE_TIME},
	{"JMSDeliveryTime", USE_COLUMN("deliver_at")},
	{"JMSDestination", USE_COLUMN("destination")},
	{"JMSExpiration", USE_COLUMN("expires_at")},
	{"JMSRedelivered", USE_COUNT},
	{"JMSReplyTo", USE_COLUMN("reply_to")},
	{"JMSXConsumerTXID", USE_COLUMN("consumer_txid")},
	{"JMSXRcvTimestamp", USE_COLUMN("received_at")},
	{"JMSXState", "Selectors cannot see it. Use the argument state of jmsq.browse."},
};

static const char *const own_properties[] = {
	OWN_PREFIX "dead_at",	   OWN_PREFIX "delivery_count",
	OWN_PREFIX "detail",	   OWN_PREFIX "original_destination",
	OWN_PREFIX "reason",	   OWN_PREFIX "replay_of",
	OWN_PREFIX "schedule",	   OWN_PREFIX "scheduled_at",
	OWN_PREFIX "barrier",	   OWN_PREFIX "finished",
	OWN_PREFIX "acknowledged", OWN_PREFIX "failed",
};

static const char *
find_remedy(const Misnomer *table, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (pg_strcasecmp(name, table[i].name) == 0)
			return table[i].remedy;
	return NULL;
}

/* In lower case, and with no underscores. */
static char *
fold(const char *name)
{
	char *folded = palloc(strlen(name) + 1);
	char *out = folded;

	for (; *name != '\0'; name++)
		if (*name != '_')
			*out++ = (char) pg_ascii_tolower(*name);
	*out = '\0';
	return folded;
}

/* The candidate that the fewest edits make of the name, and how many.  Some may be NULL. */
static const char *
nearest(const char *name, const char *const *candidates, size_t count, int *edits)
{
	char *typed = fold(name);
	const char *best = NULL;

	*edits = PG_INT32_MAX;
	for (size_t i = 0; i < count; i++)
	{
		char *meant;
		int distance;

		if (candidates[i] == NULL)
			continue;
		meant = fold(candidates[i]);

		/* People leave parts of a name out more than they add some, so that costs less. */
		distance = varstr_levenshtein(typed, (int) strlen(typed), meant, (int) strlen(meant), 1, 3,
									  3, true);
		pfree(meant);
		if (distance < *edits)
		{
			*edits = distance;
			best = candidates[i];
		}
	}
	pfree(typed);
	return best;
}

static const char *
remedy_for_reserved(const char *name)
{
	const char *remedy = find_remedy(unseen_headers, lengthof(unseen_headers), name);
	int edits;

	if (remedy != NULL)
		return remedy;
	return psprintf("The nearest header is %s.",
					nearest(name, tree_field_names, TREE_FIELD_COUNT, &edits));
}

/* NULL unless a message that has no such property shows the name to be a mistake. */
static const char *
remedy_for_lookalike(const char *name)
{
	const char *meant;
	int edits;

	if (pg_strncasecmp(name, "JMS", 3) != 0)
		return find_remedy(lookalikes, lengthof(lookalikes), name);

	if (pg_strncasecmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0)
	{
		meant = nearest(name, own_properties, lengthof(own_properties), &edits);
		return strcmp(meant, name) == 0 ? NULL
										: psprintf("The nearest of jmsq's own is %s.", meant);
	}
	meant = nearest(name, tree_field_names, TREE_FIELD_COUNT, &edits);
	return edits == 0 ? psprintf("Use %s; letter case counts.", meant)
					  : find_remedy(unseen_headers, lengthof(unseen_headers), name);
}

SelectorSlip *
lint_name(const TreeNode *identifier)
{
	SelectorString whole = identifier->identifier.name;
	const char *name = whole.data;
	const char *remedy;
	SelectorSlip *mistake;

	if (identifier->identifier.is_quoted || identifier->identifier.field != SELECTOR_PROPERTY)
		return NULL;
	if (whole.length > QUOTED_BYTES)
		name = pnstrdup(name, pg_mbcliplen(name, whole.length, QUOTED_BYTES));

	if (selector_is_reserved(whole))
		return lint_make_slip(psprintf("selector names \"%s\", which is always NULL", name),
							  remedy_for_reserved(name));

	remedy = remedy_for_lookalike(name);
	if (remedy == NULL)
		return NULL;
	mistake = lint_make_slip(
		psprintf("selector names \"%s\", and the message has no such property", name),
		psprintf("%s If you mean a property, put it in backticks: `%s`.", remedy, name));
	mistake->unless = whole;
	return mistake;
}
