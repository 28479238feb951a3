/*
 * tags.c
 *	  The keys by which a queue indexes a message, from the properties that its settings name.
 *
 * A value counts as its text, so 7 and "7" are the same.  The keys are stored.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"

#include "base/compat.h"
#include "base/digest.h"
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

void
tags_set_last_value(const Destination *queue, Message *message)
{
	const char *property = queue->last_value_property;
	text *value = property != NULL ? value_of(message, property) : NULL;

	message->last_value_key =
		value == NULL ? 0 : key_of(digest_string(queue->id.key, property), value);
}

bool
tags_have_same_last_value(const Destination *queue, const Message *a, const Message *b)
{
	text *first = value_of(a, queue->last_value_property);
	text *second = value_of(b, queue->last_value_property);

	return first != NULL && second != NULL &&
		   datumIsEqual(PointerGetDatum(first), PointerGetDatum(second), false, -1);
}
