/*
 * lint.c
 *	  Finds the likely mistakes in a parsed selector, and tells whether a match rests on one.
 *
 * The search is made once, at the end of the parse.  It changes nothing of what the selector means.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "selector/lint.h"

/* The most bytes of a name that a remedy repeats. */
#define MAX_GUESS_BYTES 200

#define FIRST_LIKELY_YEAR 1970
#define LAST_LIKELY_YEAR 2100

typedef struct Linter
{
	SelectorString source;
	SelectorSlip **tail; /* where the next mistake goes in the list */
} Linter;

typedef struct Inquiry
{
	SelectorLookup lookup;
	SelectorHas has;
	void *message;
} Inquiry;

SelectorSlip *
lint_make_slip(const char *problem, const char *remedy)
{
	SelectorSlip *mistake = palloc0(sizeof(SelectorSlip));

	mistake->problem = problem;
	mistake->remedy = remedy;
	return mistake;
}

/* The name that was taken for arithmetic, if it was written as one word. */
static const char *
guess_name(const TreeNode *arithmetic, SelectorString source)
{
	const char *start = source.data + arithmetic->offset;
	int length = 0;
	char *name;

	while (length <= MAX_GUESS_BYTES && arithmetic->offset + length < source.length &&
		   strchr(" \t\f\r\n=<>()`", start[length]) == NULL)
		length++;
	name = pnstrdup(start, length);
	return length <= MAX_GUESS_BYTES && strpbrk(name, "+-*/") != NULL ? name : NULL;
}

/* As in "event-type = 'created'". */
static SelectorSlip *
lint_arithmetic(const TreeNode *comparison, SelectorString source)
{
	const TreeNode *left = comparison->operands;
	const TreeNode *right = left->next;
	const TreeNode *number = tree_string_literal(right) != NULL ? left : right;
	const char *name;

	if ((tree_string_literal(left) == NULL && tree_string_literal(right) == NULL) ||
		(number->kind != TREE_ARITHMETIC && number->kind != TREE_MINUS &&
		 number->kind != TREE_PLUS))
		return NULL;

	name = number->kind == TREE_ARITHMETIC ? guess_name(number, source) : NULL;
	if (name == NULL)
		return lint_make_slip("selector compares arithmetic with a string, which is always false",
							  "Write a number without quotes, and a property name that holds an "
							  "operator in backticks, as in `event-type`.");
	return lint_make_slip(
		psprintf("selector compares the arithmetic %s with a string, which is always false", name),
		psprintf("If that is a property's name, put it in backticks: `%s`.", name));
}

/* As in "'region' = 'EU'".  Programs write two equal strings on purpose. */
static SelectorSlip *
lint_strings(const TreeNode *comparison)
{
	const SelectorString *left = tree_string_literal(comparison->operands);
	const SelectorString *right = tree_string_literal(comparison->operands->next);

	if (left == NULL || right == NULL || tree_compare_strings(left, right) == 0)
		return NULL;
	return lint_make_slip("selector compares two strings, which gives the same for every message",
						  "Write a property's name with no quotes, or in backticks.");
}

/* As in "JMSTimestamp > 2026-12-31", or 31/12/2026.  With spaces it is meant as arithmetic. */
static SelectorSlip *
lint_date(const TreeNode *arithmetic, SelectorString source)
{
	TokenKind separator = arithmetic->operands->next->joined_by;
	int years = 0;
	int others = 0;

	for (const TreeNode *part = arithmetic->operands; part != NULL; part = part->next)
	{
		if (part->kind != TREE_LITERAL || part->literal.type != SELECTOR_INTEGER)
			return NULL;
		if (part != arithmetic->operands &&
			(part->joined_by != separator ||
			 !isdigit((unsigned char) source.data[part->offset - 2])))
			return NULL;
		if (part->literal.integer >= FIRST_LIKELY_YEAR && part->literal.integer <= LAST_LIKELY_YEAR)
			years++;
		else if (part->literal.integer >= 1 && part->literal.integer <= 31)
			others++;
		else
			return NULL;
	}
	if (years != 1 || others != 2 || (separator != TOKEN_MINUS && separator != TOKEN_SLASH))
		return NULL;
	return lint_make_slip("selector has a date, which is read as arithmetic",
						  "Use milliseconds since 1970, or for a text, single quotes.");
}

static void
lint_node(Linter *linter, TreeNode *node)
{
	CHECK_FOR_INTERRUPTS();
	if (node->kind == TREE_IDENTIFIER)
		node->mistake = lint_name(node);
	else if (node->kind == TREE_ARITHMETIC)
		node->mistake = lint_date(node, linter->source);
	else
		node->mistake = lint_header_test(node);
	if (node->mistake == NULL && node->kind == TREE_COMPARISON)
		node->mistake = lint_strings(node);
	if (node->mistake == NULL && node->kind == TREE_COMPARISON)
		node->mistake = lint_arithmetic(node, linter->source);

	if (node->mistake != NULL)
	{
		*linter->tail = node->mistake;
		linter->tail = &node->mistake->next;

		/* One mistake gets one warning: the "type" of "event-type" is no second. */
		if (node->kind == TREE_COMPARISON)
			return;
	}
	for (TreeNode *operand = node->operands; operand != NULL; operand = operand->next)
		lint_node(linter, operand);
}

void
lint_selector(Selector *selector, SelectorString source)
{
	Linter linter = {source, &selector->mistakes};

	selector->mistakes = NULL;
	lint_node(&linter, selector->root);
}

const SelectorSlip *
selector_slips(const Selector *selector)
{
	return selector == NULL ? NULL : selector->mistakes;
}

/* The first mistake in an expression that is one for this message. */
static const SelectorSlip *
find_slip(const TreeNode *node, const Inquiry *inquiry)
{
	const SelectorSlip *mistake = node->mistake;

	if (mistake != NULL && mistake->unless.length > 0 &&
		inquiry->has(inquiry->message, mistake->unless))
		mistake = NULL;
	for (const TreeNode *operand = node->operands; mistake == NULL && operand != NULL;
		 operand = operand->next)
		mistake = find_slip(operand, inquiry);
	return mistake;
}

/* The condition is known to give "outcome".  Gives a mistake without which it might not. */
static const SelectorSlip *
blame(const TreeNode *node, bool outcome, const Inquiry *inquiry)
{
	const SelectorSlip *culprit = NULL;
	bool one_is_enough = outcome == (node->kind == TREE_OR);

	if (node->kind == TREE_NOT)
		return blame(node->operands, !outcome, inquiry);

	/* A value that is in the list is there whatever else the list holds. */
	if (node->kind == TREE_IN && outcome != node->negated)
		return NULL;
	if (node->kind != TREE_AND && node->kind != TREE_OR)
		return find_slip(node, inquiry);

	for (const TreeNode *operand = node->operands; operand != NULL; operand = operand->next)
	{
		const SelectorSlip *mistake;

		CHECK_FOR_INTERRUPTS();
		if (!tree_gives(operand, outcome, inquiry->lookup, inquiry->message))
			continue;
		mistake = blame(operand, outcome, inquiry);
		if (mistake == NULL && one_is_enough)
			return NULL;
		if (culprit == NULL)
			culprit = mistake;
	}
	return culprit;
}

const SelectorSlip *
selector_blame(const Selector *selector, SelectorLookup lookup, SelectorHas has, void *message)
{
	Inquiry inquiry = {lookup, has, message};

	return selector_slips(selector) == NULL ? NULL : blame(selector->root, true, &inquiry);
}
