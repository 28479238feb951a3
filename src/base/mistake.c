/*
 * mistake.c
 *	  Warns of a mistake: input that is legal, and is certain to defeat whoever gave it.
 *
 * A mistake is mostly in a program that makes the same call all day, so each is reported once.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/digest.h"
#include "base/hash.h"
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
		reported = hash_table("jmsq likely mistakes", sizeof(key), sizeof(key), TopMemoryContext);
	if (hash_get_num_entries(reported) >= MAX_SLIPS)
		return;
	hash_search(reported, &key, HASH_ENTER, &found);
	if (!found)
		ereport(WARNING, errmsg("%s", problem), errhint("%s", remedy));
}
