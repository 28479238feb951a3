/*
 * write_failure.c
 *	  The table that the server last failed to add rows to, as when its disk is full.
 *
 * No table could record that.  It serves only jmsq.health(), so databases may share a slot, and a
 * slot needs no lock.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/rel.h"

#include "shmem/write_failure.h"

#define SLOT_COUNT 64

typedef struct Slot
{
	pg_atomic_uint64 table; /* the database's OID and the table's, or 0 */
	pg_atomic_uint64 failed_at;
} Slot;

static Slot *slots;

void
write_failure_attach(SegmentLayout *layout)
{
	slots = segment_carve(layout, SLOT_COUNT * sizeof(Slot));
	for (int i = 0; layout->initialize && i < SLOT_COUNT; i++)
	{
		pg_atomic_init_u64(&slots[i].table, 0);
		pg_atomic_init_u64(&slots[i].failed_at, 0);
	}
}

static Slot *
my_slot(void)
{
	return &slots[MyDatabaseId % SLOT_COUNT];
}

static uint64
name_of(Relation table)
{
	return (uint64) MyDatabaseId << 32 | RelationGetRelid(table);
}

/* The server has no code of its own for a quota or a limit on the size of files. */
void
write_failure_note(void *table)
{
	int code = geterrcode();

	if (code != ERRCODE_DISK_FULL && code != ERRCODE_IO_ERROR && code != ERRCODE_INTERNAL_ERROR)
		return;
	pg_atomic_write_u64(&my_slot()->failed_at, segment_clock());
	pg_atomic_write_u64(&my_slot()->table, name_of(table));
}

void
write_failure_clear(Relation table)
{
	if (pg_atomic_read_u64(&my_slot()->table) == name_of(table))
		pg_atomic_write_u64(&my_slot()->table, 0);
}

Oid
write_failure_read(TimestampTz *failed_at)
{
	uint64 table = pg_atomic_read_u64(&my_slot()->table);

	*failed_at = (TimestampTz) pg_atomic_read_u64(&my_slot()->failed_at);
	return table >> 32 == MyDatabaseId ? (Oid) table : InvalidOid;
}
