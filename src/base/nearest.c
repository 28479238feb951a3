/*
 * nearest.c
 *	  Suggests the names that somebody may have meant.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "base/compat.h"
#include "base/nearest.h"

#define MAX_SUGGESTIONS 3

typedef struct Candidate
{
	const char *name;
	int distance;
} Candidate;

/* Case counts for nothing, and neither does what a name has before or after the typed one. */
static int
distance_between(const char *typed, const char *name)
{
	char *folded = asc_tolower(name, strlen(name));

	if (strstr(folded, typed) != NULL)
		return strcmp(folded, typed) != 0;
	return varstr_levenshtein(typed, (int) strlen(typed), folded, (int) strlen(folded), 1, 1, 1,
							  true);
}

static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	const Candidate *first = lfirst(a);
	const Candidate *second = lfirst(b);

	return first->distance != second->distance ? first->distance - second->distance
											   : strcmp(first->name, second->name);
}

static List *
find_candidates(const char *name, List *names)
{
	const char *typed = asc_tolower(name, strlen(name));
	int farthest = Max((int) strlen(name) / 2, 2);
	List *candidates = NIL;

	foreach_ptr (const char, other, names)
	{
		Candidate *candidate = palloc(sizeof(Candidate));

		CHECK_FOR_INTERRUPTS();
		*candidate = (Candidate){other, distance_between(typed, other)};
		if (candidate->distance <= farthest)
			candidates = lappend(candidates, candidate);
	}
	list_sort(candidates, compare_candidates);
	return list_truncate(candidates, MAX_SUGGESTIONS);
}

char *
nearest_hint(const char *typed, List *names)
{
	StringInfoData list;

	initStringInfo(&list);
	foreach_ptr (const Candidate, candidate, find_candidates(typed, names))
		appendStringInfo(&list, "%s\"%s\"", list.len > 0 ? " or " : "", candidate->name);
	return list.len == 0 ? NULL : psprintf("Did you mean %s?", list.data);
}
