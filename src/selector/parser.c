/*
 * parser.c
 *	  A recursive-descent parser for selectors, with a function for each rule:
 *
 *	selector  = [ or ]
 *	or        = and { OR and }
 *	and       = not { AND not }
 *	not       = NOT not | predicate
 *	predicate = sum [ ("=" | "<>" | "<" | "<=" | ">" | ">=") sum | [NOT] BETWEEN sum AND sum ]
 *	          | identifier [NOT] IN "(" string { "," string } ")"
 *	          | identifier [NOT] LIKE string [ ESCAPE string ]
 *	          | identifier IS [NOT] NULL
 *	sum       = term { ("+" | "-") term }
 *	term      = unary { ("*" | "/") unary }
 *	unary     = ("+" | "-") unary | primary
 *	primary   = number | string | TRUE | FALSE | identifier | "(" or ")"
 *
 * An identifier is a word, or any name in backticks.
 *
 * It also refuses an operand that has the wrong type whatever the message holds.  An identifier's
 * type is known only at evaluation, so an identifier passes every such check.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "selector/charset.h"
#include "selector/lexer.h"
#include "selector/lint.h"
#include "selector/tree.h"

#define HINT_IS_NULL "Test for a missing value with IS NULL or IS NOT NULL."
#define HINT_CONDITION "Compare it with something, as in size > 3 or color = 'red'."
#define HINT_ARITHMETIC "Arithmetic takes numbers only. Strings cannot be concatenated."
#define HINT_ORDERING "Strings and booleans can be compared only with = and <>."
#define HINT_IN "Write a list of one or more strings, as in color IN ('red', 'blue')."

typedef struct Parser
{
	Lexer lexer;
	int depth;	   /* parentheses, NOTs and signs that are open */
	uint32 fields; /* for Selector.fields */
} Parser;

typedef TreeNode *(*ParseRule)(Parser *parser);

/* What is known of an expression's type before there is a message. */
typedef enum StaticType
{
	STATIC_ANY,
	STATIC_CONDITION,
	STATIC_NUMBER,
	STATIC_STRING
} StaticType;

static const char *const static_type_names[] = {
	[STATIC_ANY] = "an identifier",
	[STATIC_CONDITION] = "a condition",
	[STATIC_NUMBER] = "a number",
	[STATIC_STRING] = "a string",
};

static TreeNode *parse_or(Parser *parser);

static bool
looking_at(const Parser *parser, TokenKind kind)
{
	return parser->lexer.token.kind == kind;
}

/* Takes the current token if it is of this kind. */
static bool
take(Parser *parser, TokenKind kind)
{
	if (!looking_at(parser, kind))
		return false;
	lexer_advance(&parser->lexer);
	return true;
}

static _Noreturn void
fail_expected(const Parser *parser, const char *wanted, const char *hint)
{
	const Lexer *lexer = &parser->lexer;

	lexer_fail(lexer, lexer->token.start,
			   psprintf("expected %s, found %s", wanted, lexer_describe(lexer)), hint);
}

static _Noreturn void
fail_node(const Parser *parser, const TreeNode *node, const char *problem, const char *hint)
{
	lexer_fail(&parser->lexer, parser->lexer.source + node->offset, problem, hint);
}

static void
expect(Parser *parser, TokenKind kind, const char *wanted, const char *hint)
{
	if (!take(parser, kind))
		fail_expected(parser, wanted, hint);
}

static SelectorString
expect_string(Parser *parser, const char *hint)
{
	SelectorValue value = parser->lexer.token.value;

	expect(parser, TOKEN_STRING, "a string", hint);
	return value.string;
}

/* Takes the current token, which opens a level of nesting.  The caller lowers depth again. */
static void
enter_level(Parser *parser)
{
	Lexer *lexer = &parser->lexer;

	check_stack_depth();
	if (++parser->depth > SELECTOR_MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("selector is nested more than %d levels deep at position %d",
					   SELECTOR_MAX_DEPTH, lexer_position(lexer, lexer->token.start)),
				errhint("Each parenthesis, NOT and sign opens a level. A chain of AND or OR needs "
						"no parentheses."));
	lexer_advance(lexer);
}

/* A node that starts at the current token. */
static TreeNode *
make_node(const Parser *parser, TreeKind kind)
{
	TreeNode *node = palloc0(sizeof(TreeNode));

	node->kind = kind;
	node->offset = (int) (parser->lexer.token.start - parser->lexer.source);
	return node;
}

/* A node that starts with its first operand. */
static TreeNode *
make_parent(const Parser *parser, TreeKind kind, TreeNode *first)
{
	TreeNode *node = make_node(parser, kind);

	node->offset = first->offset;
	node->operands = first;
	return node;
}

static StaticType
static_type(const TreeNode *node)
{
	switch (node->kind)
	{
		case TREE_IDENTIFIER:
			return STATIC_ANY;
		case TREE_LITERAL:
			if (node->literal.type == SELECTOR_BOOLEAN)
				return STATIC_CONDITION;
			return node->literal.type == SELECTOR_STRING ? STATIC_STRING : STATIC_NUMBER;
		case TREE_PLUS:
		case TREE_MINUS:
		case TREE_ARITHMETIC:
			return STATIC_NUMBER;
		default:
			return STATIC_CONDITION;
	}
}

/* Returns the node, if it can be of the wanted type. */
static TreeNode *
require_type(const Parser *parser, TreeNode *node, StaticType wanted, const char *hint)
{
	StaticType type = static_type(node);

	if (type != STATIC_ANY && type != wanted)
		fail_node(
			parser, node,
			psprintf("expected %s, found %s", static_type_names[wanted], static_type_names[type]),
			hint);
	return node;
}

static bool
looking_at_comparison(const Parser *parser)
{
	return parser->lexer.token.kind >= TOKEN_EQUAL &&
		   parser->lexer.token.kind <= TOKEN_GREATER_EQUAL;
}

/* A hint for a token that follows a whole expression and cannot go on with it. */
static const char *
leftover_hint(const Parser *parser)
{
	if (looking_at_comparison(parser))
		return "Comparisons do not chain. Join them with AND, or use BETWEEN.";
	if (looking_at(parser, TOKEN_END) || looking_at(parser, TOKEN_CLOSE))
		return "Check that the parentheses are balanced.";
	if (looking_at(parser, TOKEN_STRING))
		return "Put an operator before the string. Dates are numbers: milliseconds since 1970.";
	return "Join conditions with AND or OR, and test values with =, <>, <, <=, >, >=, BETWEEN, "
		   "IN, LIKE or IS NULL.";
}

/* A hint for a token that stands where a value should. */
static const char *
missing_value_hint(const Parser *parser)
{
	if (looking_at(parser, TOKEN_NULL))
		return HINT_IS_NULL;
	if (lexer_at_keyword(&parser->lexer))
		return "A value is missing before this word, which is reserved. As the name of a property it "
			   "goes in backticks.";
	return "A value is an identifier, a number, a string in single quotes, TRUE or FALSE.";
}

static SelectorField
resolve_field(SelectorString name)
{
	for (size_t i = 0; i < lengthof(tree_field_names); i++)
	{
		if (tree_field_names[i] != NULL && strcmp(tree_field_names[i], name.data) == 0)
			return (SelectorField) i;
	}
	return SELECTOR_PROPERTY;
}

static TreeNode *
parse_identifier(Parser *parser)
{
	const Token *token = &parser->lexer.token;
	TreeNode *node = make_node(parser, TREE_IDENTIFIER);
	int length = (int) (token->stop - token->start);

	node->identifier.is_quoted = *token->start == '`';
	node->identifier.name = node->identifier.is_quoted
								? token->value.string
								: (SelectorString){pnstrdup(token->start, length), length};
	node->identifier.field = resolve_field(node->identifier.name);
	parser->fields |= tree_field_bit(node->identifier.field);
	lexer_advance(&parser->lexer);

	if (looking_at(parser, TOKEN_OPEN))
		fail_node(parser, node, "unexpected function call",
				  "Selectors have no functions. Send the computed value as a property.");
	return node;
}

static TreeNode *
parse_literal(Parser *parser)
{
	TreeNode *node = make_node(parser, TREE_LITERAL);

	if (looking_at(parser, TOKEN_TRUE) || looking_at(parser, TOKEN_FALSE))
	{
		node->literal.type = SELECTOR_BOOLEAN;
		node->literal.boolean = looking_at(parser, TOKEN_TRUE);
	}
	else
		node->literal = parser->lexer.token.value;
	lexer_advance(&parser->lexer);
	return node;
}

static TreeNode *
parse_primary(Parser *parser)
{
	TreeNode *node;

	switch (parser->lexer.token.kind)
	{
		case TOKEN_IDENTIFIER:
			return parse_identifier(parser);
		case TOKEN_NUMBER:
		case TOKEN_STRING:
		case TOKEN_TRUE:
		case TOKEN_FALSE:
			if (parser->lexer.token.needs_minus)
				lexer_fail_integer_range(&parser->lexer);
			return parse_literal(parser);
		case TOKEN_OPEN:
			enter_level(parser);
			node = parse_or(parser);
			if (!take(parser, TOKEN_CLOSE))
				fail_expected(parser, "\")\"", leftover_hint(parser));
			parser->depth--;
			return node;
		default:
			fail_expected(parser, "a value", missing_value_hint(parser));
	}
}

static TreeNode *
parse_unary(Parser *parser)
{
	TreeNode *node;

	if (!looking_at(parser, TOKEN_PLUS) && !looking_at(parser, TOKEN_MINUS))
		return parse_primary(parser);

	node = make_node(parser, looking_at(parser, TOKEN_PLUS) ? TREE_PLUS : TREE_MINUS);
	enter_level(parser);

	/* 2^63 is held as the least integer, which negation leaves as it is. */
	if (node->kind == TREE_MINUS && parser->lexer.token.needs_minus)
		node->operands = parse_literal(parser);
	else
		node->operands = require_type(parser, parse_unary(parser), STATIC_NUMBER, HINT_ARITHMETIC);
	parser->depth--;
	return node;
}

/* Parses operands joined by either of two operators. */
static TreeNode *
parse_arithmetic(Parser *parser, TokenKind one, TokenKind other, ParseRule parse_operand)
{
	TreeNode *first = parse_operand(parser);
	TreeNode *last = first;

	while (looking_at(parser, one) || looking_at(parser, other))
	{
		TokenKind joined_by = parser->lexer.token.kind;

		lexer_advance(&parser->lexer);
		last->next = parse_operand(parser);
		require_type(parser, last, STATIC_NUMBER, HINT_ARITHMETIC);
		last = require_type(parser, last->next, STATIC_NUMBER, HINT_ARITHMETIC);
		last->joined_by = joined_by;
	}
	return last == first ? first : make_parent(parser, TREE_ARITHMETIC, first);
}

static TreeNode *
parse_term(Parser *parser)
{
	return parse_arithmetic(parser, TOKEN_STAR, TOKEN_SLASH, parse_unary);
}

static TreeNode *
parse_sum(Parser *parser)
{
	return parse_arithmetic(parser, TOKEN_PLUS, TOKEN_MINUS, parse_term);
}

/* This and the next four functions start after their operator, and are given its left side. */
static TreeNode *
parse_comparison(Parser *parser, TreeNode *left, TokenKind comparison)
{
	TreeNode *node = make_parent(parser, TREE_COMPARISON, left);
	TreeNode *right = parse_sum(parser);

	node->comparison = comparison;
	left->next = right;

	if (comparison != TOKEN_EQUAL && comparison != TOKEN_NOT_EQUAL)
	{
		require_type(parser, left, STATIC_NUMBER, HINT_ORDERING);
		require_type(parser, right, STATIC_NUMBER, HINT_ORDERING);
	}
	else if (static_type(left) == STATIC_CONDITION || static_type(right) == STATIC_CONDITION)
	{
		const char *hint = "TRUE, FALSE and conditions can be compared only with each other.";

		require_type(parser, left, STATIC_CONDITION, hint);
		require_type(parser, right, STATIC_CONDITION, hint);
	}
	return node;
}

static TreeNode *
parse_between(Parser *parser, TreeNode *left)
{
	TreeNode *low;

	require_type(parser, left, STATIC_NUMBER, HINT_ORDERING);
	low = require_type(parser, parse_sum(parser), STATIC_NUMBER, HINT_ORDERING);
	expect(parser, TOKEN_AND, "AND", "Write both bounds, as in size BETWEEN 1 AND 5.");
	left->next = low;
	low->next = require_type(parser, parse_sum(parser), STATIC_NUMBER, HINT_ORDERING);
	return make_parent(parser, TREE_BETWEEN, left);
}

static TreeNode *
parse_in(Parser *parser, TreeNode *left)
{
	TreeNode *node = make_parent(parser, TREE_IN, left);
	int capacity = 4;
	int count = 0;
	SelectorString *items = palloc(capacity * sizeof(SelectorString));

	expect(parser, TOKEN_OPEN, "\"(\"", HINT_IN);
	do
	{
		if (looking_at(parser, TOKEN_NUMBER))
			fail_expected(parser, "a string",
						  "IN takes strings only. For numbers, write size = 1 OR size = 2.");
		if (count == capacity)
		{
			capacity *= 2;
			items = repalloc(items, capacity * sizeof(SelectorString));
		}
		items[count++] = expect_string(parser, HINT_IN);
	} while (take(parser, TOKEN_COMMA));
	expect(parser, TOKEN_CLOSE, "\",\" or \")\"", HINT_IN);

	qsort(items, count, sizeof(SelectorString), tree_compare_strings);
	node->in.items = items;
	node->in.count = count;
	return node;
}

static TreeNode *
parse_like(Parser *parser, TreeNode *left)
{
	TreeNode *node = make_parent(parser, TREE_LIKE, left);
	SelectorString pattern =
		expect_string(parser, "Write the pattern in single quotes, as in name LIKE 'a%'.");
	SelectorString escape = {"", 0};

	if (take(parser, TOKEN_ESCAPE))
	{
		const char *hint = "Write one character in single quotes, as in ESCAPE '!'.";
		const char *start = parser->lexer.token.start;

		escape = expect_string(parser, hint);
		if (charset_count(escape.data, escape.data + escape.length) != 1)
			lexer_fail(&parser->lexer, start, "the escape is not exactly one character", hint);
	}
	node->like = like_compile(pattern, escape);
	return node;
}

static TreeNode *
parse_is_null(Parser *parser, TreeNode *left)
{
	TreeNode *node = make_parent(parser, TREE_IS_NULL, left);

	node->negated = take(parser, TOKEN_NOT);
	expect(parser, TOKEN_NULL, "NULL",
		   "IS takes only NULL or NOT NULL. Compare other values with = or <>.");
	return node;
}

/* Takes a keyword that only a bare identifier may precede.  "start" is where "left" began. */
static bool
take_after_identifier(Parser *parser, TokenKind kind, const TreeNode *left, const char *start)
{
	Lexer *lexer = &parser->lexer;

	if (looking_at(parser, kind) && (left->kind != TREE_IDENTIFIER || *start == '('))
		lexer_fail(lexer, start,
				   psprintf("expected an identifier before %s", lexer_describe(lexer)),
				   "IN, LIKE and IS NULL test a header or property by name. A bare name holds only "
				   "letters, digits, _ and $; put any other in backticks.");
	return take(parser, kind);
}

static TreeNode *
parse_predicate(Parser *parser)
{
	const char *start = parser->lexer.token.start;
	TreeNode *left = parse_sum(parser);
	TokenKind kind = parser->lexer.token.kind;
	TreeNode *node;
	bool negated;

	if (looking_at_comparison(parser) && take(parser, kind))
		return parse_comparison(parser, left, kind);
	if (take_after_identifier(parser, TOKEN_IS, left, start))
		return parse_is_null(parser, left);

	negated = take(parser, TOKEN_NOT);
	if (take(parser, TOKEN_BETWEEN))
		node = parse_between(parser, left);
	else if (take_after_identifier(parser, TOKEN_IN, left, start))
		node = parse_in(parser, left);
	else if (take_after_identifier(parser, TOKEN_LIKE, left, start))
		node = parse_like(parser, left);
	else if (negated)
		fail_expected(parser, "BETWEEN, IN or LIKE",
					  looking_at(parser, TOKEN_NULL)
						  ? HINT_IS_NULL
						  : "To negate anything else, put NOT before the whole condition.");
	else
		return left;

	node->negated = negated;
	return node;
}

static TreeNode *
parse_not(Parser *parser)
{
	TreeNode *node;

	if (!looking_at(parser, TOKEN_NOT))
		return parse_predicate(parser);

	node = make_node(parser, TREE_NOT);
	enter_level(parser);
	node->operands = require_type(parser, parse_not(parser), STATIC_CONDITION, HINT_CONDITION);
	parser->depth--;
	return node;
}

/* Parses operands joined by AND or by OR. */
static TreeNode *
parse_junction(Parser *parser, TokenKind joiner, TreeKind kind, ParseRule parse_operand)
{
	TreeNode *first = parse_operand(parser);
	TreeNode *last = first;

	if (!looking_at(parser, joiner))
		return first;

	require_type(parser, first, STATIC_CONDITION, HINT_CONDITION);
	while (take(parser, joiner))
	{
		last->next = require_type(parser, parse_operand(parser), STATIC_CONDITION, HINT_CONDITION);
		last = last->next;
	}
	return make_parent(parser, kind, first);
}

static TreeNode *
parse_and(Parser *parser)
{
	return parse_junction(parser, TOKEN_AND, TREE_AND, parse_not);
}

static TreeNode *
parse_or(Parser *parser)
{
	return parse_junction(parser, TOKEN_OR, TREE_OR, parse_and);
}

Selector *
selector_parse(const char *source, int length)
{
	Parser parser = {0};
	Selector *selector;
	TreeNode *root;

	if (length == 0)
		return NULL;

	lexer_start(&parser.lexer, source, length);
	if (looking_at(&parser, TOKEN_END))
		return NULL;

	root = parse_or(&parser);
	if (!looking_at(&parser, TOKEN_END))
		lexer_fail(&parser.lexer, parser.lexer.token.start,
				   psprintf("unexpected %s", lexer_describe(&parser.lexer)),
				   leftover_hint(&parser));

	selector = palloc(sizeof(Selector));
	selector->root = require_type(&parser, root, STATIC_CONDITION, HINT_CONDITION);
	selector->fields = parser.fields;
	lint_selector(selector, (SelectorString){source, length});
	return selector;
}
