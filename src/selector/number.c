/*
 * number.c
 *	  Numeric literals, written as in Java.
 *
 * Every integer is a long and every float a double, so suffixes are accepted and change nothing.
 */
#include "postgres.h"

#include <math.h>

#include "selector/number.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static bool
is_one_of(const char *at, const char *end, const char *choices)
{
	return at < end && *at != '\0' && strchr(choices, *at) != NULL;
}

static const char *
skip_all_of(const char *at, const char *end, const char *choices)
{
	while (is_one_of(at, end, choices))
		at++;
	return at;
}

/* Skips an exponent such as "e-7", if a whole one is there. */
static const char *
skip_exponent(const char *start, const char *end)
{
	const char *digits;

	if (!is_one_of(start, end, "eE"))
		return start;
	digits = is_one_of(start + 1, end, "+-") ? start + 2 : start + 1;
	return is_one_of(digits, end, DIGITS) ? skip_all_of(digits, end, DIGITS) : start;
}

static NumberStatus
convert_integer(const char *digits, int base, SelectorValue *value)
{
	char *rest;

	errno = 0;
	value->type = SELECTOR_INTEGER;
	value->integer = (int64) strtou64(digits, &rest, base);
	if (errno == ERANGE)
		return NUMBER_INTEGER_OUT_OF_RANGE;
	if (*rest != '\0')
		return NUMBER_BAD_OCTAL;

	/* Hexadecimal and octal spell out all 64 bits, the sign included. */
	if (base != 10 || value->integer >= 0)
		return NUMBER_OK;
	return value->integer == PG_INT64_MIN ? NUMBER_NEEDS_MINUS : NUMBER_INTEGER_OUT_OF_RANGE;
}

/* The server's LC_NUMERIC is always C, so strtod() knows the decimal point. */
static NumberStatus
convert_double(const char *text, SelectorValue *value)
{
	bool is_zero = strspn(text, "0.") == strcspn(text, "eE");

	value->type = SELECTOR_DOUBLE;
	value->real = strtod(text, NULL);
	if (isinf(value->real) || (value->real == 0 && !is_zero))
		return NUMBER_DOUBLE_OUT_OF_RANGE;
	return NUMBER_OK;
}

bool
number_starts_at(const char *at, const char *end)
{
	return is_one_of(*at == '.' ? at + 1 : at, end, DIGITS);
}

NumberStatus
number_scan(const char **cursor, const char *end, SelectorValue *value)
{
	const char *start = *cursor;
	const char *stop = skip_all_of(start, end, DIGITS);
	const char *fraction_stop =
		is_one_of(stop, end, ".") ? skip_all_of(stop + 1, end, DIGITS) : stop;
	const char *exponent_stop = skip_exponent(fraction_stop, end);
	bool has_suffix = is_one_of(exponent_stop, end, "fFdD");
	int base = *start == '0' ? 8 : 10;

	if (exponent_stop != stop || has_suffix)
	{
		*cursor = has_suffix ? exponent_stop + 1 : exponent_stop;
		return convert_double(pnstrdup(start, exponent_stop - start), value);
	}
	if (*start == '0' && is_one_of(start + 1, end, "xX") && is_one_of(start + 2, end, HEX_DIGITS))
	{
		base = 16;
		stop = skip_all_of(start + 2, end, HEX_DIGITS);
	}
	*cursor = is_one_of(stop, end, "lL") ? stop + 1 : stop;
	return convert_integer(pnstrdup(start, stop - start), base, value);
}
