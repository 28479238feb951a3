/*
 * body_sweep.c
 *	  Maintenance's deleting of shared bodies whose last copy has gone.
 */
#include "postgres.h"

#include "lock/locks.h"
#include "maintenance/body_sweep.h"
#include "queue/shared_bodies.h"

#define SLICE_BODIES 2000

bool
body_sweep(void)
{
	/* Notes are lost by a crash, for lack of room, or by a slice that fails. */
	static bool has_lost_notes = true;
	static uint64 known_losses = 0;
	static IdSpan unchecked;

	uint64 losses = orphans_losses();
	int64 budget = SLICE_BODIES;
	IdSpan spans[MAX_ID_SPANS];
	int count;

	if (!lock_try_maintenance())
		return false;
	if (has_lost_notes || losses != known_losses)
		unchecked = ALL_IDS;
	known_losses = losses;
	has_lost_notes = true;

	count = orphans_list(spans, true);
	for (IdSpan *span = spans; span < spans + count; span++)
	{
		if (budget > 0)
			span->first = bodies_delete_orphans(*span, true, &budget);
		if (span->first <= span->last)
			orphans_note(*span);
	}
	if (budget > 0 && unchecked.first <= unchecked.last)
		unchecked.first = bodies_delete_orphans(unchecked, false, &budget);

	has_lost_notes = false;
	return budget <= 0;
}

/* The notes stay, since this transaction may roll back. */
void
body_sweep_all(void)
{
	int64 budget = PG_INT64_MAX;
	IdSpan spans[MAX_ID_SPANS];
	int count = orphans_list(spans, false);

	for (int i = 0; i < count; i++)
		bodies_delete_orphans(spans[i], true, &budget);
	bodies_delete_orphans(ALL_IDS, false, &budget);
}
