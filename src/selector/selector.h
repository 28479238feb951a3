/*
 * selector.h
 *	  JMS message selectors: a parser, and an evaluator that no message can make fail.
 *
 * This layer knows nothing of storage.  The caller supplies values through a callback.
 */
#ifndef JMSQ_SELECTOR_H
#define JMSQ_SELECTOR_H

#define SELECTOR_MAX_BYTES (64 * 1024)
#define SELECTOR_MAX_DEPTH 200
#define SELECTOR_ID_PREFIX "ID:"

/* What an identifier names.  The parser resolves the standard's names once. */
typedef enum SelectorField
{
	SELECTOR_PROPERTY, /* any name not listed below */
	SELECTOR_JMS_PRIORITY,
	SELECTOR_JMS_TIMESTAMP,
	SELECTOR_JMS_MESSAGE_ID,
	SELECTOR_JMS_CORRELATION_ID,
	SELECTOR_JMS_TYPE,
	SELECTOR_JMS_DELIVERY_MODE,
	SELECTOR_JMSX_GROUP_ID,
	SELECTOR_JMSX_GROUP_SEQ,
	SELECTOR_JMSX_DELIVERY_COUNT,
	SELECTOR_JMSX_USER_ID,
	SELECTOR_JMSX_APP_ID,
	SELECTOR_JMSX_PRODUCER_TXID
} SelectorField;

/* A string in the database's encoding; not NUL-terminated. */
typedef struct SelectorString
{
	const char *data;
	int length;
} SelectorString;

typedef enum SelectorType
{
	SELECTOR_NULL,
	SELECTOR_BOOLEAN,
	SELECTOR_INTEGER,
	SELECTOR_DOUBLE,
	SELECTOR_STRING
} SelectorType;

typedef struct SelectorValue
{
	SelectorType type;
	union
	{
		bool boolean;
		int64 integer;
		double real;
		SelectorString string;
	};
} SelectorValue;

/* Gives the value of one identifier in a message.  Strings must outlive selector_matches(). */
typedef SelectorValue (*SelectorLookup)(void *message, SelectorField field, SelectorString name);

/* Does the message have a property of this name, even one that is null? */
typedef bool (*SelectorHas)(void *message, SelectorString name);

/* A part of a selector that is legal, and cannot do what its writer meant. */
typedef struct SelectorSlip
{
	const char *problem;
	const char *remedy;
	SelectorString unless; /* if not empty, it is no mistake for a message that has this property */
	struct SelectorSlip *next;
} SelectorSlip;

typedef struct Selector Selector;

/*
 * Parses into CurrentMemoryContext, keeping no pointer into source.  Gives NULL for a blank
 * selector.  Raises JQ002 for a bad one and 54000 for one past a limit.
 */
extern Selector *selector_parse(const char *source, int length);

/* Could a selector name a property that is called this, with no backticks? */
extern bool selector_is_identifier(const char *name, int length);

/* Is it a name that JMS keeps for itself, so that no property has it? */
extern bool selector_is_reserved(SelectorString name);

/* Is the selector TRUE of the message?  Raises nothing, but obeys cancel. */
extern bool selector_matches(const Selector *selector, SelectorLookup lookup, void *message);

/* The first of the selector's likely mistakes, or NULL. */
extern const SelectorSlip *selector_slips(const Selector *selector);

/* For a message that matches: a mistake without which it might not have, or NULL. */
extern const SelectorSlip *selector_blame(const Selector *selector, SelectorLookup lookup,
										  SelectorHas has, void *message);

/* Do the two differ only in how they are written: white space, the case of keywords and so on? */
extern bool selector_equal(const Selector *a, const Selector *b);

/* Does the selector name this field anywhere? */
extern bool selector_uses_field(const Selector *selector, SelectorField field);

/* The string that the field must equal in every match (a top-level conjunct), or NULL. */
extern const SelectorString *selector_required_value(const Selector *selector, SelectorField field);

/* The id of the message whose JMSMessageID this is, or 0 if no message can have it. */
extern int64 selector_read_message_id(SelectorString value);

#endif
