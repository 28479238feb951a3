/*
 * properties.h
 *	  A message's properties: a flat jsonb object, or NULL if it has none.
 */
#ifndef JMSQ_PROPERTIES_H
#define JMSQ_PROPERTIES_H

#include "utils/jsonb.h"

#include "selector/selector.h"

#define MAX_PROPERTIES_BYTES (1024 * 1024)
#define MAX_PROPERTY_NAME_BYTES 200

/* The properties that jmsq adds.  A new one also goes in the list in selector/lint_name.c. */
#define PROPERTY_PREFIX "JMS_jmsq_"
#define PROPERTY_ORIGIN PROPERTY_PREFIX "original_destination"
#define PROPERTY_REASON PROPERTY_PREFIX "reason"
#define PROPERTY_DETAIL PROPERTY_PREFIX "detail"
#define PROPERTY_DELIVERY_COUNT PROPERTY_PREFIX "delivery_count"
#define PROPERTY_DEAD_AT PROPERTY_PREFIX "dead_at"
#define PROPERTY_REPLAY_OF PROPERTY_PREFIX "replay_of"
#define PROPERTY_SCHEDULE PROPERTY_PREFIX "schedule"
#define PROPERTY_SCHEDULED_AT PROPERTY_PREFIX "scheduled_at"
#define PROPERTY_BARRIER PROPERTY_PREFIX "barrier"
#define PROPERTY_FINISHED PROPERTY_PREFIX "finished"
#define PROPERTY_ACKNOWLEDGED PROPERTY_PREFIX "acknowledged"
#define PROPERTY_FAILED PROPERTY_PREFIX "failed"

/* The one that a sender gives.  No message is stored with it. */
#define PROPERTY_JOIN PROPERTY_PREFIX "join"

/* Checks what a sender gave, and drops the properties that are jmsq's own. */
extern Jsonb *properties_accept(Jsonb *given);

/* These take properties as they are stored, and give a changed copy. */
extern struct varlena *properties_without_own(struct varlena *stored);
extern struct varlena *properties_without_history(struct varlena *stored);
extern struct varlena *properties_of_member(struct varlena *given, const char *barrier);
extern struct varlena *properties_with(struct varlena *stored, const char *name,
									   SelectorValue value);

/* Steps an iterator over properties to the next one.  Gives false at the end. */
extern bool properties_next(JsonbIterator **iterator, JsonbValue *key, JsonbValue *value);

extern bool properties_has(Jsonb *properties, SelectorString name);

/* The name as the properties spell it, in whatever case; or as given, if they lack it. */
extern SelectorString properties_respell(Jsonb *properties, SelectorString name);

/* What a sender gave, with jmsq's own from the stored ones. */
extern struct varlena *properties_replace(struct varlena *stored, struct varlena *given);

extern SelectorValue properties_get(Jsonb *properties, SelectorString name);
extern SelectorValue properties_get_stored(struct varlena *stored, const char *name);

static inline SelectorValue
property_string(const char *data, int length)
{
	return (SelectorValue){.type = SELECTOR_STRING, .string = {data, length}};
}

static inline SelectorValue
property_cstring(const char *string)
{
	return property_string(string, (int) strlen(string));
}

static inline SelectorValue
property_integer(int64 integer)
{
	return (SelectorValue){.type = SELECTOR_INTEGER, .integer = integer};
}

#endif
