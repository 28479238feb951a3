/*
 * tree.h
 *	  A parsed selector.  Private to this folder.
 *
 * A chain such as "a OR b OR c" or "a + b - c" is one node with a list of operands, so the height
 * of a tree is bounded by SELECTOR_MAX_DEPTH, at five nodes a level, however long the selector is.
 * That is why the code that walks one may recurse without checking the stack.
 */
#ifndef JMSQ_TREE_H
#define JMSQ_TREE_H

#include "selector/lexer.h"
#include "selector/like.h"

#define TREE_FIELD_COUNT (SELECTOR_JMSX_PRODUCER_TXID + 1)

typedef enum TreeKind
{
	TREE_LITERAL,	 /* no operands */
	TREE_IDENTIFIER, /* no operands */
	TREE_PLUS,		 /* a sign: one operand */
	TREE_MINUS,		 /* the same */
	TREE_ARITHMETIC, /* two or more, taken left to right, each joined by its joined_by */
	TREE_COMPARISON, /* two */
	TREE_BETWEEN,	 /* the value, the low bound and the high bound */
	TREE_IN,		 /* an identifier */
	TREE_LIKE,		 /* an identifier */
	TREE_IS_NULL,	 /* an identifier */
	TREE_NOT,		 /* one operand */
	TREE_AND,		 /* two or more */
	TREE_OR			 /* two or more */
} TreeKind;

typedef struct TreeNode
{
	TreeKind kind;
	int offset;				   /* where it starts in the source, in bytes */
	struct TreeNode *operands; /* the first of them */
	struct TreeNode *next;	   /* the parent's next operand */
	TokenKind joined_by;	   /* in each operand of TREE_ARITHMETIC but the first */
	bool negated;			   /* NOT BETWEEN, NOT IN, NOT LIKE, IS NOT NULL */
	SelectorSlip *mistake;	   /* or NULL */
	union
	{
		SelectorValue literal;
		struct
		{
			SelectorField field;
			SelectorString name; /* NUL-terminated */
			bool is_quoted;
		} identifier;
		TokenKind comparison;
		struct
		{
			SelectorString *items; /* sorted by tree_compare_strings() */
			int count;
		} in;
		LikePattern *like;
	};
} TreeNode;

struct Selector
{
	TreeNode *root;
	uint32 fields; /* a bit for each SelectorField named */
	SelectorSlip *mistakes;
};

/* NULL for SELECTOR_PROPERTY. */
extern const char *const tree_field_names[TREE_FIELD_COUNT];

static inline uint32
tree_field_bit(SelectorField field)
{
	return (uint32) 1 << field;
}

/* Orders two SelectorStrings for qsort() and bsearch(): by length, then by bytes. */
extern int tree_compare_strings(const void *a, const void *b);

/* The node's value if it is a string literal, or NULL. */
extern const SelectorString *tree_string_literal(const TreeNode *node);

/* Does a condition give this outcome for the message?  UNKNOWN is neither. */
extern bool tree_gives(const TreeNode *node, bool outcome, SelectorLookup lookup, void *message);

#endif
