/*
 * evaluate.c
 *	  Evaluates a parsed selector against one message.
 *
 * The logic has three values, and UNKNOWN is held as SELECTOR_NULL.  Whatever has no answer is
 * UNKNOWN or FALSE, never an error: one odd message must not stop a consumer from reaching those
 * behind it, nor fail a publisher on account of a subscriber's selector.  Nothing here allocates.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "selector/tree.h"

typedef struct Subject
{
	SelectorLookup lookup;
	void *message;
} Subject;

static const SelectorValue unknown = {.type = SELECTOR_NULL};

static SelectorValue evaluate(const TreeNode *node, const Subject *subject);

static SelectorValue
make_boolean(bool boolean)
{
	return (SelectorValue){.type = SELECTOR_BOOLEAN, .boolean = boolean};
}

/* Integer arithmetic is done unsigned, where C defines the wraparound that Java has. */
static SelectorValue
make_integer(uint64 bits)
{
	return (SelectorValue){.type = SELECTOR_INTEGER, .integer = (int64) bits};
}

static SelectorValue
make_double(double real)
{
	return (SelectorValue){.type = SELECTOR_DOUBLE, .real = real};
}

static bool
is_boolean(SelectorValue value, bool wanted)
{
	return value.type == SELECTOR_BOOLEAN && value.boolean == wanted;
}

static bool
is_number(SelectorValue value)
{
	return value.type == SELECTOR_INTEGER || value.type == SELECTOR_DOUBLE;
}

static double
as_double(SelectorValue number)
{
	return number.type == SELECTOR_INTEGER ? (double) number.integer : number.real;
}

static SelectorValue
negate_number(SelectorValue value)
{
	if (value.type == SELECTOR_INTEGER)
		return make_integer(0 - (uint64) value.integer);
	return value.type == SELECTOR_DOUBLE ? make_double(-value.real) : unknown;
}

static SelectorValue
calculate_integers(int64 left, TokenKind operation, int64 right)
{
	switch (operation)
	{
		case TOKEN_PLUS:
			return make_integer((uint64) left + (uint64) right);
		case TOKEN_MINUS:
			return make_integer((uint64) left - (uint64) right);
		case TOKEN_STAR:
			return make_integer((uint64) left * (uint64) right);
		case TOKEN_SLASH:
			if (right == 0)
				return unknown;
			/* The least integer divided by -1 traps on most processors. */
			return make_integer(right == -1 ? 0 - (uint64) left : (uint64) (left / right));
		default:
			pg_unreachable();
	}
}

/* As in Java, overflow and division by zero give an infinity or NaN. */
static double
calculate_doubles(double left, TokenKind operation, double right)
{
	switch (operation)
	{
		case TOKEN_PLUS:
			return left + right;
		case TOKEN_MINUS:
			return left - right;
		case TOKEN_STAR:
			return left * right;
		case TOKEN_SLASH:
			return left / right;
		default:
			pg_unreachable();
	}
}

static SelectorValue
calculate(SelectorValue left, TokenKind operation, SelectorValue right)
{
	if (!is_number(left) || !is_number(right))
		return unknown;
	if (left.type == SELECTOR_INTEGER && right.type == SELECTOR_INTEGER)
		return calculate_integers(left.integer, operation, right.integer);
	return make_double(calculate_doubles(as_double(left), operation, as_double(right)));
}

/* Does a comparison hold, given how its sides stand?  With a NaN, none of the three is true. */
static bool
comparison_holds(TokenKind comparison, bool less, bool equal, bool greater)
{
	switch (comparison)
	{
		case TOKEN_EQUAL:
			return equal;
		case TOKEN_NOT_EQUAL:
			return !equal;
		case TOKEN_LESS:
			return less;
		case TOKEN_LESS_EQUAL:
			return less || equal;
		case TOKEN_GREATER:
			return greater;
		case TOKEN_GREATER_EQUAL:
			return greater || equal;
		default:
			pg_unreachable();
	}
}

static bool
compare_numbers(SelectorValue left, TokenKind comparison, SelectorValue right)
{
	double a = as_double(left);
	double b = as_double(right);

	/* Two integers compare exactly: a double cannot tell all of them apart. */
	if (left.type == SELECTOR_INTEGER && right.type == SELECTOR_INTEGER)
		return comparison_holds(comparison, (left.integer < right.integer),
								(left.integer == right.integer), (left.integer > right.integer));
	return comparison_holds(comparison, (a < b), (a == b), (a > b));
}

static SelectorValue
compare(SelectorValue left, TokenKind comparison, SelectorValue right)
{
	bool equal;

	if (left.type == SELECTOR_NULL || right.type == SELECTOR_NULL)
		return unknown;
	if (is_number(left) && is_number(right))
		return make_boolean(compare_numbers(left, comparison, right));

	/* Unlike types are neither equal nor unequal, and only numbers have an order. */
	if (left.type != right.type || (comparison != TOKEN_EQUAL && comparison != TOKEN_NOT_EQUAL))
		return make_boolean(false);

	if (left.type == SELECTOR_BOOLEAN)
		equal = left.boolean == right.boolean;
	else
		equal = tree_compare_strings(&left.string, &right.string) == 0;
	return make_boolean(equal == (comparison == TOKEN_EQUAL));
}

/* AND or OR.  "decisive" is the value that settles it: FALSE for AND, TRUE for OR. */
static SelectorValue
join_conditions(SelectorValue left, SelectorValue right, bool decisive)
{
	if (is_boolean(left, decisive) || is_boolean(right, decisive))
		return make_boolean(decisive);
	if (is_boolean(left, !decisive) && is_boolean(right, !decisive))
		return make_boolean(!decisive);
	return unknown;
}

static SelectorValue
evaluate_junction(const TreeNode *node, const Subject *subject)
{
	bool decisive = node->kind == TREE_OR;
	SelectorValue result = make_boolean(!decisive);

	for (const TreeNode *operand = node->operands; operand != NULL; operand = operand->next)
	{
		CHECK_FOR_INTERRUPTS();
		result = join_conditions(result, evaluate(operand, subject), decisive);
		if (is_boolean(result, decisive))
			break;
	}
	return result;
}

static SelectorValue
evaluate_arithmetic(const TreeNode *node, const Subject *subject)
{
	SelectorValue result = evaluate(node->operands, subject);

	for (const TreeNode *operand = node->operands->next; operand != NULL; operand = operand->next)
	{
		CHECK_FOR_INTERRUPTS();
		result = calculate(result, operand->joined_by, evaluate(operand, subject));
	}
	return result;
}

/* NOT BETWEEN is not the negation of BETWEEN: both are FALSE of a string. */
static SelectorValue
evaluate_between(const TreeNode *node, const Subject *subject)
{
	SelectorValue value = evaluate(node->operands, subject);
	SelectorValue low = evaluate(node->operands->next, subject);
	SelectorValue high = evaluate(node->operands->next->next, subject);

	if (node->negated)
		return join_conditions(compare(value, TOKEN_LESS, low), compare(value, TOKEN_GREATER, high),
							   true);
	return join_conditions(compare(value, TOKEN_GREATER_EQUAL, low),
						   compare(value, TOKEN_LESS_EQUAL, high), false);
}

static SelectorValue
evaluate_in(const TreeNode *node, const Subject *subject)
{
	SelectorValue value = evaluate(node->operands, subject);
	bool found;

	if (value.type != SELECTOR_STRING)
		return unknown;
	found = bsearch(&value.string, node->in.items, node->in.count, sizeof(SelectorString),
					tree_compare_strings) != NULL;
	return make_boolean(found != node->negated);
}

static SelectorValue
evaluate_like(const TreeNode *node, const Subject *subject)
{
	SelectorValue value = evaluate(node->operands, subject);

	if (value.type == SELECTOR_STRING)
		return make_boolean(like_matches(node->like, value.string) != node->negated);

	/* A number or boolean fails LIKE, but does not pass NOT LIKE. */
	return value.type == SELECTOR_NULL || node->negated ? unknown : make_boolean(false);
}

static SelectorValue
evaluate(const TreeNode *node, const Subject *subject)
{
	SelectorValue value;

	switch (node->kind)
	{
		case TREE_LITERAL:
			return node->literal;
		case TREE_IDENTIFIER:
			return subject->lookup(subject->message, node->identifier.field, node->identifier.name);
		case TREE_PLUS:
			value = evaluate(node->operands, subject);
			return is_number(value) ? value : unknown;
		case TREE_MINUS:
			return negate_number(evaluate(node->operands, subject));
		case TREE_ARITHMETIC:
			return evaluate_arithmetic(node, subject);
		case TREE_COMPARISON:
			value = evaluate(node->operands, subject);
			return compare(value, node->comparison, evaluate(node->operands->next, subject));
		case TREE_BETWEEN:
			return evaluate_between(node, subject);
		case TREE_IN:
			return evaluate_in(node, subject);
		case TREE_LIKE:
			return evaluate_like(node, subject);
		case TREE_IS_NULL:
			value = evaluate(node->operands, subject);
			return make_boolean((value.type == SELECTOR_NULL) != node->negated);
		case TREE_NOT:
			value = evaluate(node->operands, subject);
			return value.type == SELECTOR_BOOLEAN ? make_boolean(!value.boolean) : unknown;
		case TREE_AND:
		case TREE_OR:
			return evaluate_junction(node, subject);
	}
	pg_unreachable();
}

bool
tree_gives(const TreeNode *node, bool outcome, SelectorLookup lookup, void *message)
{
	Subject subject = {lookup, message};

	return is_boolean(evaluate(node, &subject), outcome);
}

bool
selector_matches(const Selector *selector, SelectorLookup lookup, void *message)
{
	/* A blank selector parses to NULL, and filters nothing out. */
	return selector == NULL || tree_gives(selector->root, true, lookup, message);
}
