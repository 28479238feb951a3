/*
 * members.c
 *	  Counts the barriers' members that one call stores and deletes.
 *
 * A call writes one row for each barrier whose counts it has changed.  So it shares no row with any
 * other, and a retry, an edit or a move, which deletes a row and inserts one, writes none.
 *
 * A member of a destination that ends with a connection is in the unlogged table, and a crash or a
 * failover takes it with no chance to count that.  The logged rows therefore call it failed from
 * the start.  Unlogged rows turn that into pending, and are lost when it is.
 */
#include "postgres.h"

#include "base/hash.h"
#include "queue/members.h"

#define MANY_BARRIERS 1024

typedef struct Change
{
	BarrierId barrier;
	MemberCounts counts[2]; /* by "unlogged" */
} Change;

static Change *
find_change(Members *members, BarrierId barrier)
{
	Change *change;
	bool found;

	if (members->changes == NULL)
		members->changes =
			hash_table("jmsq members", sizeof(BarrierId), sizeof(Change), members->context);
	change = hash_search(members->changes, &barrier, HASH_ENTER, &found);
	if (!found)
		*change = (Change){barrier};
	return change;
}

void
members_count(Members *members, BarrierId barrier, MemberCounts change)
{
	tally_accumulate(&find_change(members, barrier)->counts[false], change);
}

void
members_count_row(Members *members, BarrierId barrier, bool unlogged, int rows)
{
	MemberCounts *counts = find_change(members, barrier)->counts;

	counts[unlogged].pending += rows;
	if (unlogged)
	{
		counts[false].failed += rows;
		counts[true].failed -= rows;
	}
}

bool
members_are_many(const Members *members)
{
	return members->changes != NULL && hash_get_num_entries(members->changes) >= MANY_BARRIERS;
}

void
members_flush(Members *members)
{
	HASH_SEQ_STATUS status;
	Change *change;

	if (members->changes == NULL)
		return;
	hash_seq_init(&status, members->changes);
	while ((change = hash_seq_search(&status)) != NULL)
		for (int unlogged = 0; unlogged < 2; unlogged++)
			if (!tally_is_zero(change->counts[unlogged]))
				tally_add(change->barrier, unlogged, change->counts[unlogged]);
	hash_destroy(members->changes);
	members->changes = NULL;
}
