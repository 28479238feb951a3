/*
 * lexer.h
 *	  Splits a selector into tokens, and reports errors by their position in it.
 */
#ifndef JMSQ_LEXER_H
#define JMSQ_LEXER_H

#include "selector/selector.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_IDENTIFIER,
	TOKEN_STRING,
	TOKEN_NUMBER,

	TOKEN_AND,
	TOKEN_BETWEEN,
	TOKEN_ESCAPE,
	TOKEN_FALSE,
	TOKEN_IN,
	TOKEN_IS,
	TOKEN_LIKE,
	TOKEN_NOT,
	TOKEN_NULL,
	TOKEN_OR,
	TOKEN_TRUE,

	/* The comparisons come first. */
	TOKEN_EQUAL,
	TOKEN_NOT_EQUAL,
	TOKEN_LESS,
	TOKEN_LESS_EQUAL,
	TOKEN_GREATER,
	TOKEN_GREATER_EQUAL,
	TOKEN_PLUS,
	TOKEN_MINUS,
	TOKEN_STAR,
	TOKEN_SLASH,
	TOKEN_OPEN,
	TOKEN_CLOSE,
	TOKEN_COMMA
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	const char *start;	 /* its text, in the source */
	const char *stop;	 /* one past that */
	SelectorValue value; /* of a number, or a copy of a string or a name in backticks */
	bool needs_minus;	 /* the number is in range only with a minus sign before it */
} Token;

typedef struct Lexer
{
	const char *source;
	const char *end;
	Token token; /* the next one for the parser to take */
} Lexer;

/* Reads the first token. */
extern void lexer_start(Lexer *lexer, const char *source, int length);

/* Reads the next token.  At the end, it gives TOKEN_END again and again. */
extern void lexer_advance(Lexer *lexer);

/* Is the current token a reserved word? */
extern bool lexer_at_keyword(const Lexer *lexer);

/* The current token in a form fit for a message: quoted, and cut short if it is long. */
extern const char *lexer_describe(const Lexer *lexer);

/* The position of "at" in the source, in characters from 1. */
extern int lexer_position(const Lexer *lexer, const char *at);

/* Raises JQ002 for a problem at "at". */
extern _Noreturn void lexer_fail(const Lexer *lexer, const char *at, const char *problem,
								 const char *hint);

/* Raises JQ002 for the current token, an integer that does not fit. */
extern _Noreturn void lexer_fail_integer_range(const Lexer *lexer);

#endif
