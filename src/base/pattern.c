/*
 * pattern.c
 *	  Name patterns: words split by ".", where "*" is one word and "#" is zero or more.
 *
 * A word is known by a pointer to its start, and NULL stands past the last one.  Words may be
 * empty: "a..b" has three.  No server encoding has ASCII bytes inside a character, so bytes
 * will do.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/pattern.h"

static size_t
word_length(const char *word)
{
	return strcspn(word, ".");
}

static const char *
next_word(const char *word)
{
	const char *dot = strchr(word, '.');

	return dot != NULL ? dot + 1 : NULL;
}

static bool
is_wildcard(const char *word, char wildcard)
{
	return word != NULL && word[0] == wildcard && (word[1] == '.' || word[1] == '\0');
}

static bool
word_matches(const char *pattern, const char *name)
{
	size_t length = word_length(pattern);

	return is_wildcard(pattern, '*') ||
		   (length == word_length(name) && memcmp(pattern, name, length) == 0);
}

bool
pattern_has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*#") != NULL;
}

bool
pattern_is_valid(const char *pattern)
{
	for (const char *word = pattern; word != NULL; word = next_word(word))
	{
		size_t length = word_length(word);

		if (length > 1 && strcspn(word, ".*#") < length)
			return false;
	}
	return true;
}

/*
 * On a mismatch, the latest "#" takes one more word and matching resumes after it.  An earlier "#"
 * never needs to: any words that it could take, the latest can take instead.
 */
bool
pattern_matches(const char *pattern, const char *name)
{
	const char *retry_pattern = NULL; /* the word after the latest "#" */
	const char *retry_name = NULL;	  /* the first word that it has not taken */

	while (name != NULL)
	{
		if (is_wildcard(pattern, '#'))
		{
			pattern = next_word(pattern);
			if (pattern == NULL)
				return true;
			retry_pattern = pattern;
			retry_name = name;
		}
		else if (pattern != NULL && word_matches(pattern, name))
		{
			pattern = next_word(pattern);
			name = next_word(name);
		}
		else if (retry_name != NULL)
		{
			CHECK_FOR_INTERRUPTS();
			retry_name = next_word(retry_name);
			pattern = retry_pattern;
			name = retry_name;
		}
		else
			return false;
	}

	while (is_wildcard(pattern, '#'))
		pattern = next_word(pattern);
	return pattern == NULL;
}

bool
pattern_has_word(const char *pattern, const char *literal)
{
	for (const char *word = pattern; word != NULL; word = next_word(word))
		if (word_length(word) == strlen(literal) && word_matches(literal, word))
			return true;
	return false;
}

/* The words, and then NULL. */
static const char **
list_words(const char *pattern, int *count)
{
	const char **words = palloc((strlen(pattern) + 2) * sizeof(char *));

	for (*count = 0; (words[*count] = pattern) != NULL; (*count)++)
		pattern = next_word(pattern);
	return words;
}

/*
 * meets[j] says whether some words match both the first pattern from its word i on, and the second
 * from its word j on.  It is filled from the ends, and holds the answers for i + 1 until then.
 */
bool
pattern_overlaps(const char *first, const char *second)
{
	int first_count;
	int second_count;
	const char **a = list_words(first, &first_count);
	const char **b = list_words(second, &second_count);
	bool *meets = palloc0(second_count + 2);
	bool result;

	for (int i = first_count; i >= 0; i--)
	{
		bool past_both = false;

		for (int j = second_count; j >= 0; j--)
		{
			bool past_a = meets[j];

			if (is_wildcard(a[i], '#') || is_wildcard(b[j], '#'))
				meets[j] = past_a || meets[j + 1];
			else if (a[i] == NULL || b[j] == NULL)
				meets[j] = a[i] == b[j];
			else
				meets[j] = past_both && (word_matches(a[i], b[j]) || is_wildcard(b[j], '*'));
			past_both = past_a;
		}
	}
	result = meets[0];
	pfree(meets);
	pfree(a);
	pfree(b);
	return result;
}
