/*
 * fuzz_name.c
 *	  Checks any valid text as a new destination's name, which also searches it for slips.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/digest.h"
#include "base/errors.h"
#include "base/name.h"
#include "base/random.h"
#include "base/mistake.h"
#include "shim.h"

static const int encodings[] = {PG_UTF8, PG_LATIN1, PG_EUC_JP, PG_SQL_ASCII};

void
mistake_warn(const char *problem, const char *remedy)
{
	REQUIRE(shim_is_text(problem) && shim_is_text(remedy));
}

/* name.c refers to these three, and the checks call none. */
int64
digest_string(int64 seed, const char *string)
{
	abort();
}

void
random_secret(void *bytes, size_t length)
{
	abort();
}

uint64
hex_encode(const char *src, size_t len, char *dst)
{
	abort();
}

static bool
is_stored(const char *name)
{
	return false;
}

static void
try_name(const char *name)
{
	jmp_buf handler;

	shim_error_handler = &handler;
	if (setjmp(handler) == 0)
	{
		name_check_pattern(name, is_stored);
		name_check_new(name);
	}
	else
		REQUIRE(shim_error.sqlstate == ERRCODE_JMSQ_INVALID_DESTINATION && shim_error.has_hint);
	shim_error_handler = NULL;
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	char *name;

	if (size == 0)
		return 0;
	shim_encoding = encodings[data[0] % lengthof(encodings)];
	name = pnstrdup((const char *) data + 1, size - 1);
	if (shim_is_text(name))
		try_name(name);
	shim_reset();
	return 0;
}
