/*
 * tags.c
 *	  The keys by which a queue indexes a message, from the properties that its settings name.
 *
 * A value counts as its text, so 7 and "7" are the same.  The keys are stored.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "base/compat.h"
#include "base/digest.h"
#include "message/properties.h"
#include "message/tags.h"

/* NULL if the message lacks the property, or it is null. */
static text *
value_of(const Message *message, const char *property)
{
	JsonbValue value;

	if (strcmp(property, "JMSXGroupID") == 0)
		return message->group_id == NULL ? NULL : pg_detoast_datum(message->group_id);
	if (message->properties == NULL ||
		getKeyJsonValueFromContainer(&((Jsonb *) pg_detoast_datum(message->properties))->root,
									 property, (int) strlen(property), &value) == NULL)
		return NULL;

	switch (value.type)
	{
		case jbvString:
			return cstring_to_text_with_len(value.val.string.val, value.val.string.len);
		case jbvNumeric:
			return cstring_to_text(numeric_normalize(value.val.numeric));
		case jbvBool:
			return cstring_to_text(value.val.boolean ? "true" : "false");
		default:
			return NULL;
	}
}

static int64
key_of(int64 seed, text *value)
{
	return message_header_key(seed, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
}

TenantKey
tags_tenant_key(const Destination *queue, text *tenant)
{
	if (tenant == NULL)
		return TENANT_NONE;
	return TENANT_NONE + 1 +
		   (TenantKey) ((uint64) key_of(queue->id.key, tenant) % (TENANT_LAST - TENANT_NONE));
}

void
tags_set_tenant(const Destination *queue, Message *message)
{
	bool has_tenants = queue->tenant_property != NULL;

	message->tenant = has_tenants ? value_of(message, queue->tenant_property) : NULL;
	message->tenant_key = has_tenants ? tags_tenant_key(queue, message->tenant) : TENANT_UNTAGGED;
}

int64
tags_last_value_key(const Destination *queue, const Message *message)
{
	const char *property = queue->last_value_property;
	text *value = property != NULL ? value_of(message, property) : NULL;

	return value == NULL ? 0 : key_of(digest_string(queue->id.key, property), value);
}

void
tags_set_last_value(const Destination *queue, Message *message)
{
	message->last_value_key = tags_last_value_key(queue, message);
}

/* A message that was imported can name an id of another server's, which may be any. */
int64
tags_first_id(const Message *message)
{
	SelectorValue first = properties_get_stored(message->properties, PROPERTY_REPLAY_OF);

	return first.type == SELECTOR_INTEGER ? Min(first.integer, message->position.id)
										  : message->position.id;
}
