/*
 * lexer.c
 *	  Splits a selector into tokens, and reports errors by their position in it.
 */
#include "postgres.h"

#include "base/errors.h"
#include "selector/charset.h"
#include "selector/lexer.h"
#include "selector/number.h"

/* The most characters of a token that a message quotes. */
#define QUOTED_CHARS 40

typedef struct Spelling
{
	const char *text;
	TokenKind kind;
} Spelling;

/* Something that other languages allow, and what to write instead. */
typedef struct ForeignSymbol
{
	const char *text;
	const char *hint;
} ForeignSymbol;

static const Spelling keywords[] = {
	{"AND", TOKEN_AND},		{"BETWEEN", TOKEN_BETWEEN}, {"ESCAPE", TOKEN_ESCAPE},
	{"FALSE", TOKEN_FALSE}, {"IN", TOKEN_IN},			{"IS", TOKEN_IS},
	{"LIKE", TOKEN_LIKE},	{"NOT", TOKEN_NOT},			{"NULL", TOKEN_NULL},
	{"OR", TOKEN_OR},		{"TRUE", TOKEN_TRUE},
};

/* In this table and the next, a spelling comes before those that are a prefix of it. */
static const Spelling symbols[] = {
	{"<>", TOKEN_NOT_EQUAL}, {"<=", TOKEN_LESS_EQUAL}, {">=", TOKEN_GREATER_EQUAL},
	{"<", TOKEN_LESS},		 {">", TOKEN_GREATER},	   {"=", TOKEN_EQUAL},
	{"+", TOKEN_PLUS},		 {"-", TOKEN_MINUS},	   {"*", TOKEN_STAR},
	{"/", TOKEN_SLASH},		 {"(", TOKEN_OPEN},		   {")", TOKEN_CLOSE},
	{",", TOKEN_COMMA},
};

static const ForeignSymbol foreign_symbols[] = {
	{"!=", "Use <> for \"not equal\"."},
	{"==", "Use a single = for \"equal\"."},
	{"=<", "Use <= for \"less than or equal\"."},
	{"=>", "Use >= for \"greater than or equal\"."},
	{"&&", "Use AND."},
	{"||", "Use OR. Strings cannot be concatenated."},
	{"/*", "Selectors have no comments."},
	{"//", "Selectors have no comments."},
	{"::", "Selectors have no casts. A property keeps the type that it was sent with."},
	{"!", "Use NOT."},
	{"&", "Use AND. Selectors have no bitwise operators."},
	{"|", "Use OR. Selectors have no bitwise operators."},
	{"%", "Selectors have no modulo; write a - a / b * b. A LIKE pattern goes in single quotes."},
	{"~", "Selectors have no regular expressions. Use LIKE."},
	{"\"", "Put strings in single quotes. A name is never quoted this way, but in backticks."},
	{"[", "Put a list in parentheses, as in color IN ('red', 'blue')."},
	{".", "A name with a dot goes in backticks. Selectors see flat properties, never the body."},
	{":", "A name with a colon goes in backticks. Selectors take no prefix and no parameters."},
	{"?", "Selectors have no parameters. Write the value into the selector."},
	{";", "A selector is one condition, with no semicolon."},
};

static bool
is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\f' || c == '\r' || c == '\n';
}

static bool
starts_with(const char *at, const char *end, const char *text)
{
	size_t length = strlen(text);

	return (size_t) (end - at) >= length && memcmp(at, text, length) == 0;
}

static const char *
skip_word(const char *at, const char *end)
{
	while (at < end && charset_is_identifier_char(at, end))
		at += charset_char_length(at, end);
	return at;
}

/* The keyword that a word spells, or TOKEN_IDENTIFIER.  Only ASCII letters are folded. */
static TokenKind
classify_word(const char *start, const char *stop)
{
	for (size_t i = 0; i < lengthof(keywords); i++)
	{
		const char *wanted = keywords[i].text;
		const char *at = start;

		while (at < stop && *wanted != '\0' && pg_ascii_toupper(*at) == (unsigned char) *wanted)
		{
			at++;
			wanted++;
		}
		if (at == stop && *wanted == '\0')
			return keywords[i].kind;
	}
	return TOKEN_IDENTIFIER;
}

bool
selector_is_identifier(const char *name, int length)
{
	const char *end = name + length;

	return length > 0 && !number_starts_at(name, end) && skip_word(name, end) == end &&
		   classify_word(name, end) == TOKEN_IDENTIFIER;
}

/* Raises JQ002 for the current token, quoting it after the problem. */
static _Noreturn void
fail_token(const Lexer *lexer, const char *problem, const char *hint)
{
	lexer_fail(lexer, lexer->token.start, psprintf("%s %s", problem, lexer_describe(lexer)), hint);
}

/* The quote that closes the text whose contents start at "at", or NULL. */
static const char *
find_closing_quote(const char *at, const char *end, char quote)
{
	while ((at = memchr(at, quote, end - at)) != NULL && end - at > 1 && at[1] == quote)
		at += 2;
	return at;
}

/* Reads what the token's first character quotes.  The texts are for when nothing closes it. */
static void
scan_quoted(Lexer *lexer, TokenKind kind, const char *problem, const char *hint)
{
	Token *token = &lexer->token;
	char quote = *token->start;
	const char *closing = find_closing_quote(token->start + 1, lexer->end, quote);
	char *data;
	int length = 0;

	if (closing == NULL)
		lexer_fail(lexer, token->start, problem, hint);

	data = palloc(closing - token->start);
	for (const char *at = token->start + 1; at < closing; at += *at == quote ? 2 : 1)
		data[length++] = *at;
	data[length] = '\0';

	token->kind = kind;
	token->stop = closing + 1;
	token->value.type = SELECTOR_STRING;
	token->value.string = (SelectorString){data, length};
	if (kind == TOKEN_IDENTIFIER && length == 0)
		lexer_fail(lexer, token->start, "empty name",
				   "Put a property's name between the backticks. Strings take single quotes.");
}

static void
scan_number(Lexer *lexer)
{
	Token *token = &lexer->token;
	NumberStatus status = number_scan(&token->stop, lexer->end, &token->value);
	const char *word_stop = skip_word(token->stop, lexer->end);

	token->kind = TOKEN_NUMBER;

	/* A keyword may follow with no space between, but nothing else that is word-like. */
	if (word_stop != token->stop && classify_word(token->stop, word_stop) == TOKEN_IDENTIFIER)
	{
		token->stop = word_stop;
		fail_token(lexer, "malformed number",
				   "Write numbers like 57, 0x39, 5.7 or 5.7e1. An identifier cannot start with a "
				   "digit.");
	}

	switch (status)
	{
		case NUMBER_OK:
			break;
		case NUMBER_NEEDS_MINUS:
			token->needs_minus = true;
			break;
		case NUMBER_BAD_OCTAL:
			fail_token(lexer, "malformed number",
					   "A leading zero makes an integer octal. Leave it out for a decimal one.");
		case NUMBER_INTEGER_OUT_OF_RANGE:
			lexer_fail_integer_range(lexer);
		case NUMBER_DOUBLE_OUT_OF_RANGE:
			fail_token(lexer, "out-of-range number",
					   "Use zero, or a magnitude from 4.9e-324 to 1.7976931348623157e308.");
	}
}

static _Noreturn void
fail_character(Lexer *lexer)
{
	Token *token = &lexer->token;
	unsigned char c = (unsigned char) *token->start;

	if (c < ' ' || c == 0x7F)
		lexer_fail(lexer, token->start, psprintf("unexpected control character 0x%02X", c),
				   "White space is space, tab, form feed, carriage return and line feed.");

	token->stop = token->start + charset_char_length(token->start, lexer->end);
	fail_token(lexer, "unexpected",
			   IS_HIGHBIT_SET(c)
				   ? "Use plain ASCII quotes, spaces and operators, not typographic ones."
				   : "Outside a string, use only identifiers, numbers and = <> < <= > >= + - * / "
					 "( ) and commas.");
}

static void
scan_symbol(Lexer *lexer)
{
	Token *token = &lexer->token;

	for (size_t i = 0; i < lengthof(foreign_symbols); i++)
	{
		if (starts_with(token->start, lexer->end, foreign_symbols[i].text))
		{
			token->stop = token->start + strlen(foreign_symbols[i].text);
			fail_token(lexer, "unexpected", foreign_symbols[i].hint);
		}
	}
	for (size_t i = 0; i < lengthof(symbols); i++)
	{
		if (starts_with(token->start, lexer->end, symbols[i].text))
		{
			token->kind = symbols[i].kind;
			token->stop = token->start + strlen(symbols[i].text);
			return;
		}
	}
	fail_character(lexer);
}

void
lexer_start(Lexer *lexer, const char *source, int length)
{
	lexer->source = source;
	lexer->end = source + length;
	lexer->token.stop = source;
	lexer_advance(lexer);
}

void
lexer_advance(Lexer *lexer)
{
	Token *token = &lexer->token;
	const char *at = token->stop;

	while (at < lexer->end && is_space(*at))
		at++;
	*token = (Token){.kind = TOKEN_END, .start = at, .stop = at};
	if (at == lexer->end)
		return;

	if (*at == '\'')
		scan_quoted(lexer, TOKEN_STRING, "unterminated string",
					"End it with a single quote. Write a quote inside a string as ''.");
	else if (*at == '`')
		scan_quoted(lexer, TOKEN_IDENTIFIER, "unterminated name",
					"End it with a backtick. Write a backtick inside a name as ``.");
	else if (number_starts_at(at, lexer->end))
		scan_number(lexer);
	else if (charset_is_identifier_char(at, lexer->end))
	{
		token->stop = skip_word(at, lexer->end);
		token->kind = classify_word(at, token->stop);
	}
	else
		scan_symbol(lexer);
}

bool
lexer_at_keyword(const Lexer *lexer)
{
	return classify_word(lexer->token.start, lexer->token.stop) != TOKEN_IDENTIFIER;
}

const char *
lexer_describe(const Lexer *lexer)
{
	const Token *token = &lexer->token;
	const char *cut = token->start;

	if (token->start == lexer->end)
		return "the end";
	for (int i = 0; i < QUOTED_CHARS && cut < token->stop; i++)
		cut += charset_char_length(cut, token->stop);
	return psprintf("\"%.*s%s\"", (int) (cut - token->start), token->start,
					cut < token->stop ? "..." : "");
}

int
lexer_position(const Lexer *lexer, const char *at)
{
	return charset_count(lexer->source, at) + 1;
}

void
lexer_fail(const Lexer *lexer, const char *at, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_SELECTOR),
			errmsg("invalid selector at position %d: %s", lexer_position(lexer, at), problem),
			errhint("%s", hint));
}

void
lexer_fail_integer_range(const Lexer *lexer)
{
	fail_token(lexer, "out-of-range integer",
			   "Use -9223372036854775808 to 9223372036854775807, or add a decimal point.");
}
