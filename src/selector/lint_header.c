/*
 * lint_header.c
 *	  Likely mistakes in what a selector compares a header with: literals that it can never equal.
 */
#include "postgres.h"

#include <ctype.h>
#include <math.h>

#include "selector/lint.h"

/* The times of this century in other units.  As milliseconds they are in 1970, or after 2600. */
static const double other_units[][2] = {
	{1.5e9, 4e9},	/* seconds */
	{1.5e15, 4e15}, /* microseconds */
	{1.5e18, 4e18}, /* nanoseconds */
	{2e7, 2.1e7},	/* YYYYMMDD */
	{2e13, 2.1e13}, /* YYYYMMDDhhmmss */
};

typedef struct Domain
{
	SelectorType type;
	const char *remedy;
	double least; /* of an integer */
	double most;
} Domain;

static const Domain domains[TREE_FIELD_COUNT] = {
	[SELECTOR_JMS_PRIORITY] = {SELECTOR_INTEGER, "Use a number from 0 to 9, with no quotes.", 0, 9},
	[SELECTOR_JMS_TIMESTAMP] = {SELECTOR_INTEGER, "Use milliseconds since 1970, with no quotes.",
								-INFINITY, INFINITY},
	[SELECTOR_JMS_MESSAGE_ID] = {SELECTOR_STRING, .remedy = "Use 'ID:' and the id, as in 'ID:42'."},
	[SELECTOR_JMS_CORRELATION_ID] = {SELECTOR_STRING, .remedy = "Put the value in single quotes."},
	[SELECTOR_JMS_TYPE] = {SELECTOR_STRING, .remedy = "Put the value in single quotes."},
	[SELECTOR_JMS_DELIVERY_MODE] = {SELECTOR_STRING,
									.remedy = "Use 'PERSISTENT' or 'NON_PERSISTENT'."},
	[SELECTOR_JMSX_GROUP_ID] = {SELECTOR_STRING,
								.remedy =
									"Put the value in single quotes. For no group, use IS NULL."},
	[SELECTOR_JMSX_GROUP_SEQ] = {SELECTOR_INTEGER,
								 "Use a number from 1 up, with no quotes. For none, use IS NULL.",
								 1, PG_INT32_MAX},
	[SELECTOR_JMSX_DELIVERY_COUNT] = {SELECTOR_INTEGER, "Use a number from 0 up, with no quotes.",
									  0, PG_INT32_MAX},
	[SELECTOR_JMSX_USER_ID] = {SELECTOR_STRING, .remedy = "Put the role's name in single quotes."},
	[SELECTOR_JMSX_APP_ID] = {SELECTOR_STRING, .remedy = "Put the value in single quotes."},
	[SELECTOR_JMSX_PRODUCER_TXID] = {SELECTOR_STRING, .remedy = "Put the number in single quotes."},
};

static const SelectorString delivery_modes[] = {{"PERSISTENT", 10}, {"NON_PERSISTENT", 14}};

/* The header that a node names, or SELECTOR_PROPERTY. */
static SelectorField
header_of(const TreeNode *node)
{
	return node->kind == TREE_IDENTIFIER && !node->identifier.is_quoted ? node->identifier.field
																		: SELECTOR_PROPERTY;
}

static bool
string_fits(SelectorField header, SelectorString string)
{
	switch (header)
	{
		case SELECTOR_JMS_MESSAGE_ID:
			return selector_read_message_id(string) != 0;
		case SELECTOR_JMS_DELIVERY_MODE:
			return tree_compare_strings(&string, &delivery_modes[0]) == 0 ||
				   tree_compare_strings(&string, &delivery_modes[1]) == 0;
		case SELECTOR_JMSX_GROUP_ID:
			return string.length > 0;
		case SELECTOR_JMSX_PRODUCER_TXID:
			for (int i = 0; i < string.length; i++)
				if (!isdigit((unsigned char) string.data[i]))
					return false;
			return string.length > 0;
		default:
			return domains[header].type == SELECTOR_STRING;
	}
}

/* A bound may lie outside the header's range, as in "JMSPriority < 10". */
static bool
number_fits(SelectorField header, double number, bool is_bound)
{
	const Domain *domain = &domains[header];

	if (domain->type != SELECTOR_INTEGER)
		return false;
	for (size_t i = 0; header == SELECTOR_JMS_TIMESTAMP && i < lengthof(other_units); i++)
		if (number >= other_units[i][0] && number <= other_units[i][1])
			return false;
	return is_bound ||
		   (number >= domain->least && number <= domain->most && number == rint(number));
}

static SelectorSlip *
misfit(SelectorField header, SelectorType type, const char *remedy)
{
	const char *what = type == SELECTOR_STRING	  ? "string"
					   : type == SELECTOR_BOOLEAN ? "boolean"
												  : "number";

	return lint_make_slip(psprintf("selector compares %s with a %s that it can never equal",
								   tree_field_names[header], what),
						  remedy != NULL ? remedy : domains[header].remedy);
}

/* The remedy for an id that lacks only its prefix, or NULL. */
static const char *
remedy_for_id(SelectorField header, SelectorValue value)
{
	char *id;

	if (header != SELECTOR_JMS_MESSAGE_ID)
		return NULL;
	if (value.type == SELECTOR_INTEGER)
		id = psprintf(SELECTOR_ID_PREFIX "%lld", (long long) value.integer);
	else if (value.type == SELECTOR_STRING)
		id = psprintf(SELECTOR_ID_PREFIX "%.*s", value.string.length, value.string.data);
	else
		return NULL;
	return selector_read_message_id((SelectorString){id, (int) strlen(id)}) != 0
			   ? psprintf("Use '%s'.", id)
			   : NULL;
}

static SelectorSlip *
lint_value(SelectorField header, SelectorValue value, bool is_negated, bool is_bound)
{
	bool fits = false;

	if (value.type == SELECTOR_STRING)
		fits = string_fits(header, value.string);
	else if (value.type != SELECTOR_BOOLEAN)
	{
		double number = value.type == SELECTOR_INTEGER ? (double) value.integer : value.real;

		fits = number_fits(header, is_negated ? -number : number, is_bound);
	}
	return fits ? NULL
				: misfit(header, value.type,
						 is_negated || is_bound ? NULL : remedy_for_id(header, value));
}

static SelectorSlip *
lint_pair(const TreeNode *name, const TreeNode *other, bool is_bound)
{
	SelectorField header = header_of(name);
	bool is_negated = other->kind == TREE_MINUS;

	if (is_negated || other->kind == TREE_PLUS)
		other = other->operands;
	if (header == SELECTOR_PROPERTY || other->kind != TREE_LITERAL)
		return NULL;
	return lint_value(header, other->literal, is_negated, is_bound);
}

static SelectorSlip *
lint_list(SelectorField header, const TreeNode *in)
{
	SelectorSlip *mistake = NULL;

	for (int i = 0; mistake == NULL && i < in->in.count; i++)
		mistake =
			lint_value(header, (SelectorValue){.type = SELECTOR_STRING, .string = in->in.items[i]},
					   false, false);
	return mistake;
}

static bool
pattern_fits(SelectorField header, const LikePattern *pattern)
{
	if (header == SELECTOR_JMS_DELIVERY_MODE)
		return like_matches(pattern, delivery_modes[0]) || like_matches(pattern, delivery_modes[1]);
	return domains[header].type == SELECTOR_STRING;
}

SelectorSlip *
lint_header_test(const TreeNode *predicate)
{
	const TreeNode *first = predicate->operands;
	SelectorField header = first == NULL ? SELECTOR_PROPERTY : header_of(first);
	SelectorSlip *mistake;

	if (first != NULL && predicate->kind == TREE_COMPARISON)
	{
		bool is_bound =
			predicate->comparison != TOKEN_EQUAL && predicate->comparison != TOKEN_NOT_EQUAL;

		mistake = lint_pair(first, first->next, is_bound);
		return mistake != NULL ? mistake : lint_pair(first->next, first, is_bound);
	}
	if (header == SELECTOR_PROPERTY)
		return NULL;

	switch (predicate->kind)
	{
		case TREE_BETWEEN:
			mistake = lint_pair(first, first->next, true);
			return mistake != NULL ? mistake : lint_pair(first, first->next->next, true);
		case TREE_IN:
			return lint_list(header, predicate);
		case TREE_LIKE:
			return pattern_fits(header, predicate->like) ? NULL
														 : misfit(header, SELECTOR_STRING, NULL);
		default:
			return NULL;
	}
}
