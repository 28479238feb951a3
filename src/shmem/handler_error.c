/*
 * handler_error.c
 *	  How each handler last failed.
 *
 * A table would not do: it cannot take the news that the disk is full, and under an old snapshot it
 * keeps a dead row for each failure.  When all slots are taken, the oldest failure gives way.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "shmem/handler_error.h"

#define SLOT_COUNT 512

typedef struct ErrorSlot
{
	Oid database; /* InvalidOid if the slot is free */
	Blame blame;
	int64 revision;
	TimestampTz failed_at;
} ErrorSlot;

/* The lock guards everything, and no other is taken under it. */
typedef struct ErrorTable
{
	LWLock lock;
	ErrorSlot slots[SLOT_COUNT];
	char texts[SLOT_COUNT][HANDLER_ERROR_BYTES];
} ErrorTable;

static ErrorTable *table;

void
handler_error_attach(SegmentLayout *layout)
{
	table = segment_carve(layout, sizeof(ErrorTable));
	if (layout->initialize)
		segment_initialize_lock(&table->lock);
}

static bool
is_slot_of(int slot, int64 revision)
{
	return table->slots[slot].database == MyDatabaseId && table->slots[slot].revision == revision;
}

/* The handler's slot, or else the one that it would get. */
static int
find_slot(int64 revision)
{
	int oldest = 0;

	for (int slot = 0; slot < SLOT_COUNT; slot++)
	{
		if (is_slot_of(slot, revision))
			return slot;
		if (table->slots[slot].failed_at < table->slots[oldest].failed_at)
			oldest = slot;
	}
	return oldest;
}

void
handler_error_note(int64 revision, const char *text, Blame blame)
{
	ErrorSlot noted = {MyDatabaseId, blame, revision, GetCurrentTimestamp()};
	int slot;

	LWLockAcquire(&table->lock, LW_EXCLUSIVE);
	slot = find_slot(revision);
	table->slots[slot] = noted;
	strlcpy(table->texts[slot], text, HANDLER_ERROR_BYTES);
	LWLockRelease(&table->lock);
}

HandlerError
handler_error_read(int64 revision)
{
	HandlerError error = {NULL};
	int slot;

	LWLockAcquire(&table->lock, LW_SHARED);
	slot = find_slot(revision);
	if (is_slot_of(slot, revision))
		error = (HandlerError){pstrdup(table->texts[slot]), table->slots[slot].failed_at,
							   table->slots[slot].blame};
	LWLockRelease(&table->lock);
	return error;
}

void
handler_error_end_setup(int64 revision)
{
	int slot;

	LWLockAcquire(&table->lock, LW_EXCLUSIVE);
	slot = find_slot(revision);
	if (is_slot_of(slot, revision) && table->slots[slot].blame == BLAME_SETUP)
		table->slots[slot].blame = BLAME_PAST;
	LWLockRelease(&table->lock);
}
