/*
 * filter.c
 *	  Applies selectors to messages, and parses each text only once for the connection.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/compat.h"
#include "base/digest.h"
#include "base/duration.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/mistake.h"
#include "message/filter.h"
#include "message/properties.h"

#define MAX_CACHE_BYTES (16 * 1024 * 1024)
#define FILTER_SEED 3
#define ONE_OFF_USES 4
#define ANY_ID (-1)

/* A name such as "priority", which is a mistake unless senders use it for a property. */
typedef struct Suspect
{
	const SelectorSlip *mistake;
	QueueKey found_in; /* the queue where a message last had the property, or 0 */
	bool is_missed;	   /* a message of this pass lacked it, and none had it */
	bool is_reported;
	struct Suspect *next;
} Suspect;

struct Filter
{
	int64 tag;
	char *source;
	Selector *selector;
	bool is_stable;
	int64 uses;
	const SelectorString *correlation_id;
	int64 message_id; /* or ANY_ID */
	Suspect *suspects;
	bool is_watching; /* the suspects, for the caller who gave the selector */
};

/* A message under evaluation. */
typedef struct Subject
{
	const Message *message;
	Jsonb *properties;	 /* once they have been detoasted */
	bool lacks_property; /* one that was looked up */
} Subject;

static MemoryContext cache_context = NULL;
static MemoryContext scratch_context = NULL;
static HTAB *filters = NULL;

static void
reset_cache(void)
{
	filters = NULL;
	if (scratch_context == NULL)
	{
		cache_context =
			AllocSetContextCreate(TopMemoryContext, "jmsq selectors", ALLOCSET_DEFAULT_SIZES);
		scratch_context =
			AllocSetContextCreate(TopMemoryContext, "jmsq selection", ALLOCSET_DEFAULT_SIZES);
	}
	MemoryContextReset(cache_context);
	filters = hash_table("jmsq selectors", sizeof(int64), sizeof(Filter), cache_context);
}

static Suspect *
list_suspects(const Selector *selector)
{
	Suspect *first = NULL;
	Suspect **tail = &first;

	for (const SelectorSlip *mistake = selector_slips(selector); mistake != NULL;
		 mistake = mistake->next)
		if (mistake->unless.length > 0)
		{
			*tail = palloc0(sizeof(Suspect));
			(*tail)->mistake = mistake;
			tail = &(*tail)->next;
		}
	return first;
}

/* What a failed parse leaves behind counts towards the limit, like the rest. */
static Filter *
add_filter(int64 tag, const char *source, int length)
{
	MemoryContext caller = MemoryContextSwitchTo(cache_context);
	Filter parsed = {.tag = tag, .selector = selector_parse(source, length)};
	const SelectorString *id;
	Filter *filter;

	parsed.source = pstrdup(source);
	parsed.is_stable = !selector_uses_field(parsed.selector, SELECTOR_JMSX_DELIVERY_COUNT);
	parsed.correlation_id = selector_required_value(parsed.selector, SELECTOR_JMS_CORRELATION_ID);
	id = selector_required_value(parsed.selector, SELECTOR_JMS_MESSAGE_ID);
	parsed.message_id = id == NULL ? ANY_ID : selector_read_message_id(*id);
	parsed.suspects = list_suspects(parsed.selector);
	MemoryContextSwitchTo(caller);

	filter = hash_search(filters, &tag, HASH_ENTER, NULL);
	*filter = parsed;
	return filter;
}

static Filter *
find_filter(const char *source)
{
	int length;
	int64 tag;
	Filter *filter;

	if (source == NULL)
		return NULL;
	length = (int) strlen(source);
	tag = digest_text(FILTER_SEED, source, length);
	if (filters == NULL || MemoryContextMemAllocated(cache_context, false) > MAX_CACHE_BYTES)
		reset_cache();

	filter = hash_search(filters, &tag, HASH_FIND, NULL);
	if (filter == NULL || strcmp(filter->source, source) != 0)
		filter = add_filter(tag, source, length);
	filter->uses++;
	filter->is_watching = false;
	return filter->selector == NULL ? NULL : filter;
}

const Filter *
filter_compile(const char *source)
{
	return find_filter(source);
}

const Filter *
filter_accept(const char *source)
{
	Filter *filter = find_filter(source);

	if (filter == NULL)
		return NULL;
	for (const SelectorSlip *mistake = selector_slips(filter->selector); mistake != NULL;
		 mistake = mistake->next)
		if (mistake->unless.length == 0)
			mistake_warn(mistake->problem, mistake->remedy);
	for (Suspect *suspect = filter->suspects; suspect != NULL; suspect = suspect->next)
	{
		suspect->is_missed = false;
		filter->is_watching |= !suspect->is_reported;
	}
	return filter;
}

static Selector *
parse(const char *source)
{
	return source == NULL ? NULL : selector_parse(source, (int) strlen(source));
}

/* The cache is left alone, since it can give only one filter at a time. */
bool
filter_is_same(const char *a, const char *b)
{
	return (a != NULL && b != NULL && strcmp(a, b) == 0) || selector_equal(parse(a), parse(b));
}

static SelectorValue
text_value(text *value)
{
	if (value == NULL)
		return (SelectorValue){.type = SELECTOR_NULL};
	value = pg_detoast_datum_packed(value);
	return property_string(VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
}

static Jsonb *
properties_of(Subject *subject)
{
	if (subject->properties == NULL && subject->message->properties != NULL)
		subject->properties = (Jsonb *) pg_detoast_datum(subject->message->properties);
	return subject->properties;
}

static bool
has_property(void *subject, SelectorString name)
{
	return properties_has(properties_of(subject), name);
}

static SelectorValue
look_up(void *argument, SelectorField field, SelectorString name)
{
	Subject *subject = argument;
	const Message *message = subject->message;
	SelectorValue value;

	switch (field)
	{
		case SELECTOR_PROPERTY:
			value = properties_get(properties_of(subject), name);
			subject->lacks_property |= value.type == SELECTOR_NULL;
			return value;
		case SELECTOR_JMS_PRIORITY:
			return property_integer(MAX_PRIORITY - message->position.rank);
		case SELECTOR_JMS_TIMESTAMP:
			return property_integer(duration_since_1970(message->sent_at));
		case SELECTOR_JMS_MESSAGE_ID:
			return property_cstring(
				psprintf(SELECTOR_ID_PREFIX "%lld", (long long) message->position.id));
		case SELECTOR_JMS_CORRELATION_ID:
			return text_value(message->correlation_id);
		case SELECTOR_JMS_TYPE:
			return text_value(message->type);
		case SELECTOR_JMS_DELIVERY_MODE:
			return property_cstring(message->persistent ? "PERSISTENT" : "NON_PERSISTENT");
		case SELECTOR_JMSX_GROUP_ID:
			return text_value(message->group_id);
		case SELECTOR_JMSX_GROUP_SEQ:
			return message->group_seq == 0 ? text_value(NULL)
										   : property_integer(message->group_seq);
		case SELECTOR_JMSX_DELIVERY_COUNT:
			return property_integer(message->delivery.count);
		case SELECTOR_JMSX_USER_ID:
			return text_value(message->user_id);
		case SELECTOR_JMSX_APP_ID:
			return text_value(message->app_id);
		case SELECTOR_JMSX_PRODUCER_TXID:
			return property_cstring(psprintf("%lld", (long long) message->producer_txid));
	}
	pg_unreachable();
}

/* For a message that has properties. */
static SelectorValue
look_up_in_any_case(void *subject, SelectorField field, SelectorString name)
{
	if (field == SELECTOR_PROPERTY)
		name = properties_respell(properties_of(subject), name);
	return look_up(subject, field, name);
}

/* One message with the property clears the name for its queue, and ends the looking there. */
static void
watch(const Filter *filter, Subject *subject)
{
	QueueKey queue = subject->message->queue;

	for (Suspect *suspect = filter->suspects; suspect != NULL; suspect = suspect->next)
	{
		if (suspect->found_in == queue)
			continue;
		suspect->is_missed = !has_property(subject, suspect->mistake->unless);
		if (!suspect->is_missed)
			suspect->found_in = queue;
	}
}

void
filter_end_pass(const Filter *filter)
{
	if (filter == NULL || !filter->is_watching)
		return;
	for (Suspect *suspect = filter->suspects; suspect != NULL; suspect = suspect->next)
		if (suspect->is_missed && !suspect->is_reported)
		{
			suspect->is_reported = true;
			mistake_warn(suspect->mistake->problem, suspect->mistake->remedy);
		}
}

/* A message under evaluation, with the selector's bare names in the case that it has them in. */
typedef struct Respelt
{
	Subject subject;
	const char *source;
	SelectorSlip mistake; /* for the last name that differed */
	SelectorString sent;  /* that name as the message has it */
} Respelt;

static SelectorValue
look_up_respelt(void *argument, SelectorField field, SelectorString name)
{
	Respelt *respelt = argument;
	SelectorString sent = field == SELECTOR_PROPERTY
							  ? properties_respell(properties_of(&respelt->subject), name)
							  : name;

	if (sent.data == name.data ||
		strstr(respelt->source, psprintf("`%.*s`", name.length, name.data)) != NULL)
		return look_up(&respelt->subject, field, name);
	respelt->mistake.problem = psprintf(
		"selector names \"%.*s\", which the message has in another case", name.length, name.data);
	respelt->mistake.remedy = "Write it as senders do. If you mean this case, put it in backticks.";
	respelt->sent = sent;
	return look_up(&respelt->subject, field, sent);
}

/* A selector whose match needs the sender's spelling too tells the two apart on purpose. */
static SelectorValue
look_up_without_sent(void *argument, SelectorField field, SelectorString name)
{
	Respelt *respelt = argument;

	if (name.length == respelt->sent.length &&
		memcmp(name.data, respelt->sent.data, name.length) == 0)
		return (SelectorValue){.type = SELECTOR_NULL};
	return look_up(&respelt->subject, field, name);
}

void
filter_check_match(const Filter *filter, const Message *message)
{
	Respelt respelt = {{message}};
	const SelectorSlip *mistake;
	MemoryContext caller;

	if (filter_takes_all(filter))
		return;
	caller = MemoryContextSwitchTo(scratch_context);
	respelt.source = filter->source;
	mistake = selector_blame(filter->selector, look_up, has_property, &respelt.subject);
	if (mistake == NULL && message->properties != NULL &&
		!selector_matches(filter->selector, look_up_respelt, &respelt) &&
		respelt.mistake.problem != NULL &&
		selector_matches(filter->selector, look_up_without_sent, &respelt))
		mistake = &respelt.mistake;
	if (mistake != NULL)
		ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_SELECTOR), errmsg("%s", mistake->problem),
				errdetail("That would select message %lld, so nothing was changed.",
						  (long long) message->position.id),
				errhint("%s", mistake->remedy));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch_context);
}

void
filter_check_row(const Filter *filter, const MessageRow *row)
{
	Message message;

	if (filter_takes_all(filter))
		return;
	message_read(row, &message);
	filter_check_match(filter, &message);
}

Judgement
filter_judge(const Filter *filter, const Message *message)
{
	Subject subject = {message, NULL};
	Judgement judgement = {false, false};

	for (const SelectorSlip *mistake = filter_first_mistake(filter, true); mistake != NULL;
		 mistake = mistake->next)
		if (mistake->unless.length > 0 && has_property(&subject, mistake->unless))
			judgement.has_suspect = true;
		else
			judgement.is_mistaken = true;
	return judgement;
}

const SelectorSlip *
filter_first_mistake(const Filter *filter, bool with_suspects)
{
	const SelectorSlip *mistake = filter == NULL ? NULL : selector_slips(filter->selector);

	while (mistake != NULL && !with_suspects && mistake->unless.length > 0)
		mistake = mistake->next;
	return mistake;
}

bool
filter_matches_or_miscases(const Filter *filter, const Message *message, bool *is_miscased)
{
	Subject subject = {message, NULL};
	MemoryContext caller;
	bool matches;

	if (filter == NULL)
		return true;
	caller = MemoryContextSwitchTo(scratch_context);
	if (unlikely(filter->is_watching))
		watch(filter, &subject);
	matches = selector_matches(filter->selector, look_up, &subject);
	if (is_miscased != NULL && !matches && subject.lacks_property && subject.properties != NULL)
		*is_miscased = selector_matches(filter->selector, look_up_in_any_case, &subject);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch_context);
	return matches;
}

bool
filter_matches(const Filter *filter, const Message *message)
{
	return filter_matches_or_miscases(filter, message, NULL);
}

bool
filter_matches_row(const Filter *filter, const MessageRow *row)
{
	Message message;

	if (filter == NULL)
		return true;
	message_read(row, &message);
	return filter_matches(filter, &message);
}

int64
filter_tag(const Filter *filter)
{
	return filter == NULL ? 0 : filter->tag;
}

bool
filter_takes_all(const Filter *filter)
{
	return filter == NULL || pg_strcasecmp(filter->source, "TRUE") == 0;
}

bool
filter_is_stable(const Filter *filter)
{
	return filter == NULL || filter->is_stable;
}

bool
filter_is_one_off(const Filter *filter)
{
	return filter != NULL && filter->correlation_id != NULL && filter->uses <= ONE_OFF_USES;
}

MessageSubset
filter_subset(const Filter *filter, QueueKey queue)
{
	MessageSubset subset = {0};

	if (filter != NULL && filter->correlation_id != NULL)
		subset.correlation =
			message_header_key(queue, filter->correlation_id->data, filter->correlation_id->length);

	/* No message has a negative id. */
	if (filter_message_id(filter, &subset.id) && subset.id == 0)
		subset.id = -1;
	return subset;
}

bool
filter_message_id(const Filter *filter, int64 *id)
{
	if (filter == NULL || filter->message_id == ANY_ID)
		return false;
	*id = filter->message_id;
	return true;
}
