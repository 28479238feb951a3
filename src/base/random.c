/*
 * random.c
 *	  Random numbers for tokens and row ids.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "base/random.h"

void
random_secret(void *bytes, size_t length)
{
	if (!pg_strong_random(bytes, length))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
}

int64
random_token(void)
{
	static pg_prng_state state;
	static bool seeded = false;

	if (!seeded)
	{
		random_secret(&state, sizeof(state));
		seeded = pg_prng_seed_check(&state);
	}
	return (int64) pg_prng_uint64_range(&state, 1, PG_INT64_MAX);
}

double
random_fraction(void)
{
	return (double) random_token() / (double) PG_INT64_MAX;
}
