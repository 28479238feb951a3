/*
 * mistake.c
 *	  Warns of a mistake: input that is legal, and is certain to defeat whoever gave it.
 *
 * A mistake is mostly in a program that makes the same call all day, so each is reported once.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "base/digest.h"
#include "base/mistake.h"

/* A session that has ignored this many warnings gets no more, which bounds its memory. */
#define MAX_SLIPS 10000

static HTAB *reported = NULL; /* the digests of their texts */

void
mistake_warn(const char *problem, const char *remedy)
{
	int64 key = digest_string(0, problem);
	bool found;

	if (reported == NULL)
	{
		HASHCTL control = {.keysize = sizeof(key), .entrysize = sizeof(key)};

		reported = hash_create("jmsq likely mistakes", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	if (hash_get_num_entries(reported) >= MAX_SLIPS)
		return;
	hash_search(reported, &key, HASH_ENTER, &found);
	if (!found)
		ereport(WARNING, errmsg("%s", problem), errhint("%s", remedy));
}
