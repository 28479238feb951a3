/*
 * nearest.c
 *	  Suggests the names that somebody may have meant.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "base/errors.h"
#include "base/name.h"
#include "destination/nearest.h"
#include "destination/resolve.h"
#include "session/rights.h"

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
find_candidates(const char *name)
{
	const char *typed = asc_tolower(name, strlen(name));
	int farthest = Max((int) strlen(name) / 2, 2);
	List *candidates = NIL;
	ListCell *cell;

	foreach (cell, destination_read_all())
	{
		const Destination *destination = lfirst(cell);
		Candidate *candidate = palloc(sizeof(Candidate));

		CHECK_FOR_INTERRUPTS();
		*candidate = (Candidate){destination->name, distance_between(typed, destination->name)};
		if (candidate->distance <= farthest && resolve_is_listed(destination, false))
			candidates = lappend(candidates, candidate);
	}
	list_sort(candidates, compare_candidates);
	return list_truncate(candidates, MAX_SUGGESTIONS);
}

static _Noreturn void
fail_unknown(const char *name)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, find_candidates(name))
		appendStringInfo(&names, "%s\"%s\"", names.len > 0 ? " or " : "",
						 ((Candidate *) lfirst(cell))->name);
	if (names.len == 0)
		resolve_fail_unknown(name);
	ereport(ERROR, errcode(ERRCODE_JMSQ_INVALID_DESTINATION),
			errmsg("destination \"%s\" does not exist", name),
			errhint("Did you mean %s?", names.data));
}

Destination *
nearest_resolve_queue(const char *name, int any_of)
{
	if (name_is_generated(name) || resolve_name(name) != NULL)
		return resolve_existing_queue(name, any_of);
	rights_require(name, any_of);
	if (!resolve_is_unused_dead_letter_queue(name))
		fail_unknown(name);
	return NULL;
}
