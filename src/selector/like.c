/*
 * like.c
 *	  The patterns of a selector's LIKE: "_" is one character and "%" is any run of them.
 *
 * Order does not matter within a run of wildcards, so a pattern is a series of steps, each of
 * which skips some characters, perhaps floats over any number more, and then matches a literal.
 *
 * Only the latest floating step is ever retried.  The steps before it matched as early as they
 * could, and whatever a later match of theirs would allow, this step can reach by floating further.
 * That is what keeps the time polynomial, with no recursion.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "selector/charset.h"
#include "selector/like.h"

typedef struct LikeStep
{
	int skip;				/* how many "_" the run of wildcards has */
	bool floats;			/* whether it has a "%" */
	SelectorString literal; /* what follows it; empty only in the last step */
} LikeStep;

struct LikePattern
{
	bool search_bytes; /* may a literal be sought without walking over each character? */
	int step_count;
	LikeStep steps[FLEXIBLE_ARRAY_MEMBER];
};

static bool
is_wildcard(char c)
{
	return c == '_' || c == '%';
}

static bool
has_prefix(const char *at, const char *end, SelectorString prefix)
{
	return end - at >= prefix.length && memcmp(at, prefix.data, prefix.length) == 0;
}

/* The escape acts only before a wildcard or itself.  Elsewhere it has its usual meaning. */
static bool
is_escape(const char *at, const char *end, SelectorString escape)
{
	const char *next;

	if (escape.length == 0 || !has_prefix(at, end, escape))
		return false;
	next = at + escape.length;
	return next < end && (is_wildcard(*next) || has_prefix(next, end, escape));
}

LikePattern *
like_compile(SelectorString source, SelectorString escape)
{
	const char *at = source.data;
	const char *end = at + source.length;
	char *out = palloc(source.length);
	int max_steps = 1;
	LikePattern *pattern;
	LikeStep *step;

	for (int i = 0; i < source.length; i++)
		max_steps += is_wildcard(source.data[i]);
	pattern = palloc0(offsetof(LikePattern, steps) + max_steps * sizeof(LikeStep));
	pattern->search_bytes = charset_is_self_synchronizing();
	step = pattern->steps;
	step->literal.data = out;

	while (at < end)
	{
		bool escaped = is_escape(at, end, escape);
		int length;

		if (escaped)
			at += escape.length;
		length = charset_char_length(at, end);

		if (escaped || !is_wildcard(*at))
		{
			memcpy(out, at, length);
			out += length;
			step->literal.length += length;
		}
		else
		{
			if (step->literal.length > 0)
			{
				step++;
				step->literal.data = out;
			}
			if (*at == '%')
				step->floats = true;
			else
				step->skip++;
		}
		at += length;
	}
	pattern->step_count = (int) (step - pattern->steps) + 1;
	return pattern;
}

bool
like_equal(const LikePattern *a, const LikePattern *b)
{
	if (a->step_count != b->step_count)
		return false;
	for (int i = 0; i < a->step_count; i++)
	{
		const LikeStep *x = &a->steps[i];
		const LikeStep *y = &b->steps[i];

		if (x->skip != y->skip || x->floats != y->floats ||
			x->literal.length != y->literal.length ||
			memcmp(x->literal.data, y->literal.data, x->literal.length) != 0)
			return false;
	}
	return true;
}

/* The place "count" characters on, or NULL if there are not that many. */
static const char *
skip_chars(const char *at, const char *end, int count)
{
	for (; count > 0; count--)
	{
		if (at == end)
			return NULL;
		at += charset_char_length(at, end);
	}
	return at;
}

/* The first place from "at" on where a non-empty literal occurs, or NULL. */
static const char *
find_literal(const LikePattern *pattern, const char *at, const char *end, SelectorString literal)
{
	while (end - at >= literal.length)
	{
		CHECK_FOR_INTERRUPTS();

		if (pattern->search_bytes)
		{
			at = memchr(at, literal.data[0], end - at);
			if (at == NULL)
				return NULL;
		}
		if (has_prefix(at, end, literal))
			return at;
		at += charset_char_length(at, end);
	}
	return NULL;
}

/* Does the text from "at" on end with the literal? */
static bool
has_suffix(const LikePattern *pattern, const char *at, const char *end, SelectorString literal)
{
	if (literal.length == 0)
		return true;
	if (end - at < literal.length)
		return false;

	if (pattern->search_bytes)
		at = end - literal.length;
	while (end - at > literal.length)
		at += charset_char_length(at, end);
	return has_prefix(at, end, literal);
}

bool
like_matches(const LikePattern *pattern, SelectorString value)
{
	const LikeStep *step = pattern->steps;
	const LikeStep *last = step + pattern->step_count - 1;
	const char *at = value.length > 0 ? value.data : "";
	const char *end = at + value.length;
	const LikeStep *retry_step = NULL;
	const char *retry_at = NULL; /* where the literal of retry_step was last found */

	for (;;)
	{
		bool retrying = step == retry_step;

		/* If the value runs out here, it would run out sooner on a retry. */
		at = retrying ? skip_chars(retry_at, end, 1) : skip_chars(at, end, step->skip);
		if (at == NULL)
			return false;

		if (step->floats)
		{
			if (step == last)
				return has_suffix(pattern, at, end, step->literal);
			at = find_literal(pattern, at, end, step->literal);
			if (at == NULL)
				return false;
			retry_step = step;
			retry_at = at;
		}

		if (step->floats || has_prefix(at, end, step->literal))
		{
			at += step->literal.length;
			if (step != last)
			{
				step++;
				continue;
			}
			if (at == end)
				return true;
		}

		if (retry_step == NULL)
			return false;
		step = retry_step;
	}
}
