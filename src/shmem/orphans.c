/*
 * orphans.c
 *	  Which shared bodies may have lost their last copy.
 *
 * A database has a few spans of ids, in a set of slots that it may share with others.  Widening a
 * span only makes the worker look at more bodies.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "shmem/orphans.h"

#define SET_COUNT 64
#define NEAR_IDS 256

typedef struct OrphanSlot
{
	Oid database; /* InvalidOid if the slot is free */
	IdSpan span;
} OrphanSlot;

/* The lock guards everything, and no other is taken under it. */
typedef struct Orphans
{
	LWLock lock;
	uint64 losses;
	OrphanSlot sets[SET_COUNT][MAX_ID_SPANS];
} Orphans;

static Orphans *orphans;

void
orphans_attach(SegmentLayout *layout)
{
	orphans = segment_carve(layout, sizeof(Orphans));
	if (layout->initialize)
		segment_initialize_lock(&orphans->lock);
}

static int64
gap(IdSpan a, IdSpan b)
{
	return Max(a.first - b.last, b.first - a.last);
}

void
orphans_note(IdSpan span)
{
	OrphanSlot *set = orphans->sets[MyDatabaseId % SET_COUNT];
	OrphanSlot *nearest = NULL;
	OrphanSlot *vacant = NULL;

	LWLockAcquire(&orphans->lock, LW_EXCLUSIVE);
	for (OrphanSlot *slot = set; slot < set + MAX_ID_SPANS; slot++)
	{
		if (!OidIsValid(slot->database))
			vacant = slot;
		else if (slot->database == MyDatabaseId &&
				 (nearest == NULL || gap(slot->span, span) < gap(nearest->span, span)))
			nearest = slot;
	}
	if (nearest != NULL && (vacant == NULL || gap(nearest->span, span) <= NEAR_IDS))
		nearest->span =
			(IdSpan){Min(nearest->span.first, span.first), Max(nearest->span.last, span.last)};
	else
	{
		orphans->losses += vacant == NULL;
		*(vacant != NULL ? vacant : set) = (OrphanSlot){MyDatabaseId, span};
	}
	LWLockRelease(&orphans->lock);
}

int
orphans_list(IdSpan spans[MAX_ID_SPANS], bool take)
{
	OrphanSlot *set = orphans->sets[MyDatabaseId % SET_COUNT];
	int count = 0;

	LWLockAcquire(&orphans->lock, LW_EXCLUSIVE);
	for (OrphanSlot *slot = set; slot < set + MAX_ID_SPANS; slot++)
		if (slot->database == MyDatabaseId)
		{
			spans[count++] = slot->span;
			if (take)
				slot->database = InvalidOid;
		}
	LWLockRelease(&orphans->lock);
	return count;
}

uint64
orphans_losses(void)
{
	uint64 losses;

	LWLockAcquire(&orphans->lock, LW_SHARED);
	losses = orphans->losses;
	LWLockRelease(&orphans->lock);
	return losses;
}
