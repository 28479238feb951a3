/*
 * tree.c
 *	  What can be learned from a parsed selector without a message.
 */
#include "postgres.h"

#include "common/int.h"

#include "selector/tree.h"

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

static const SelectorString *
string_literal(const TreeNode *node)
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
	else if (node->kind == TREE_COMPARISON && node->comparison == TREE_EQUAL)
	{
		if (is_field(first, field))
			return string_literal(first->next);
		if (is_field(first->next, field))
			return string_literal(first);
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
