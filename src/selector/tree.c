/*
 * tree.c
 *	  What can be learned from a parsed selector without a message.
 */
#include "postgres.h"

#include "common/int.h"

#include "selector/tree.h"

const char *const tree_field_names[TREE_FIELD_COUNT] = {
	[SELECTOR_JMS_PRIORITY] = "JMSPriority",
	[SELECTOR_JMS_TIMESTAMP] = "JMSTimestamp",
	[SELECTOR_JMS_MESSAGE_ID] = "JMSMessageID",
	[SELECTOR_JMS_CORRELATION_ID] = "JMSCorrelationID",
	[SELECTOR_JMS_TYPE] = "JMSType",
	[SELECTOR_JMS_DELIVERY_MODE] = "JMSDeliveryMode",
	[SELECTOR_JMSX_GROUP_ID] = "JMSXGroupID",
	[SELECTOR_JMSX_GROUP_SEQ] = "JMSXGroupSeq",
	[SELECTOR_JMSX_DELIVERY_COUNT] = "JMSXDeliveryCount",
	[SELECTOR_JMSX_USER_ID] = "JMSXUserID",
	[SELECTOR_JMSX_APP_ID] = "JMSXAppID",
	[SELECTOR_JMSX_PRODUCER_TXID] = "JMSXProducerTXID",
};

int
tree_compare_strings(const void *a, const void *b)
{
	const SelectorString *left = a;
	const SelectorString *right = b;

	if (left->length != right->length)
		return left->length < right->length ? -1 : 1;
	return left->length == 0 ? 0 : memcmp(left->data, right->data, left->length);
}

static bool
is_field(const TreeNode *node, SelectorField field)
{
	return node->kind == TREE_IDENTIFIER && node->identifier.field == field;
}

const SelectorString *
tree_string_literal(const TreeNode *node)
{
	if (node->kind == TREE_LITERAL && node->literal.type == SELECTOR_STRING)
		return &node->literal.string;
	return NULL;
}

static const SelectorString *
required_value(const TreeNode *node, SelectorField field)
{
	const TreeNode *first = node->operands;

	if (node->kind == TREE_AND)
	{
		for (const TreeNode *operand = first; operand != NULL; operand = operand->next)
		{
			const SelectorString *value = required_value(operand, field);

			if (value != NULL)
				return value;
		}
	}
	else if (node->kind == TREE_COMPARISON && node->comparison == TOKEN_EQUAL)
	{
		if (is_field(first, field))
			return tree_string_literal(first->next);
		if (is_field(first->next, field))
			return tree_string_literal(first);
	}
	else if (node->kind == TREE_IN && !node->negated && node->in.count == 1 &&
			 is_field(first, field))
		return &node->in.items[0];
	return NULL;
}

bool
selector_uses_field(const Selector *selector, SelectorField field)
{
	return selector != NULL && (selector->fields & tree_field_bit(field)) != 0;
}

const SelectorString *
selector_required_value(const Selector *selector, SelectorField field)
{
	/* SELECTOR_PROPERTY stands for many names, so no one value belongs to it. */
	if (field == SELECTOR_PROPERTY || !selector_uses_field(selector, field))
		return NULL;
	return required_value(selector->root, field);
}

int64
selector_read_message_id(SelectorString value)
{
	int prefix = (int) strlen(SELECTOR_ID_PREFIX);
	int64 id = 0;

	if (value.length <= prefix || memcmp(value.data, SELECTOR_ID_PREFIX, prefix) != 0 ||
		value.data[prefix] == '0')
		return 0;
	for (int i = prefix; i < value.length; i++)
	{
		int digit = value.data[i] - '0';

		if (digit < 0 || digit > 9 || pg_mul_s64_overflow(id, 10, &id) ||
			pg_add_s64_overflow(id, digit, &id))
			return 0;
	}
	return id;
}

static bool
has_prefix(SelectorString name, const char *prefix)
{
	return (size_t) name.length >= strlen(prefix) && memcmp(name.data, prefix, strlen(prefix)) == 0;
}

bool
selector_is_reserved(SelectorString name)
{
	return has_prefix(name, "JMS") && !has_prefix(name, "JMS_") && !has_prefix(name, "JMSX_");
}

static bool
literals_equal(const SelectorValue *a, const SelectorValue *b)
{
	if (a->type != b->type)
		return false;
	if (a->type == SELECTOR_STRING)
		return tree_compare_strings(&a->string, &b->string) == 0;
	if (a->type == SELECTOR_BOOLEAN)
		return a->boolean == b->boolean;
	return a->type == SELECTOR_INTEGER ? a->integer == b->integer : a->real == b->real;
}

/* Of two nodes of one kind, leaving their operands aside. */
static bool
contents_equal(const TreeNode *a, const TreeNode *b)
{
	switch (a->kind)
	{
		case TREE_LITERAL:
			return literals_equal(&a->literal, &b->literal);
		case TREE_IDENTIFIER:
			return tree_compare_strings(&a->identifier.name, &b->identifier.name) == 0;
		case TREE_COMPARISON:
			return a->comparison == b->comparison;
		case TREE_IN:
			for (int i = 0; i < Min(a->in.count, b->in.count); i++)
				if (tree_compare_strings(&a->in.items[i], &b->in.items[i]) != 0)
					return false;
			return a->in.count == b->in.count;
		case TREE_LIKE:
			return like_equal(a->like, b->like);
		default:
			return true;
	}
}

/* Compares two nodes, and those that follow them. */
static bool
lists_equal(const TreeNode *a, const TreeNode *b)
{
	for (; a != NULL && b != NULL; a = a->next, b = b->next)
		if (a->kind != b->kind || a->negated != b->negated || a->joined_by != b->joined_by ||
			!contents_equal(a, b) || !lists_equal(a->operands, b->operands))
			return false;
	return a == NULL && b == NULL;
}

bool
selector_equal(const Selector *a, const Selector *b)
{
	return a == NULL || b == NULL ? a == b : lists_equal(a->root, b->root);
}
