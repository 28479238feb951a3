/*
 * attempts.c
 *	  Takes deliveries off their messages' counts, when a failure is the server's.
 *
 * The count is written in place, so the rollback that follows such a failure leaves it as it is.
 */
#include "postgres.h"

#include "tables/attempts.h"

#define FIRST_CAPACITY 16

typedef struct Attempt
{
	ItemPointerData tid;
	bool unlogged;
	int32 count;
	int64 id;
} Attempt;

void
attempts_add(Attempts *attempts, const MessageRow *message)
{
	int count = attempts->count;

	if (count == 0)
		attempts->items = MemoryContextAlloc(attempts->context, FIRST_CAPACITY * sizeof(Attempt));
	else if (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)
		attempts->items = repalloc_huge(attempts->items, sizeof(Attempt) * 2 * count);
	attempts->items[attempts->count++] =
		(Attempt){message->row->tuple.t_self, message_is_unlogged(message), message->delivery.count,
				  message->position.id};
}

static void
write_counts(const Attempts *attempts, TablePair *tables, DeliveryWriter *writer, int refund)
{
	for (int i = 0; i < attempts->count; i++)
	{
		const Attempt *row = &attempts->items[i];

		delivery_write_count(writer, table_pair_get(tables, row->unlogged), &row->tid, row->id,
							 row->count - refund);
	}
	delivery_flush(writer);
}

void
attempts_spend(const Attempts *attempts, TablePair *tables, DeliveryWriter *writer)
{
	write_counts(attempts, tables, writer, 0);
}

void
attempts_refund(const Attempts *attempts)
{
	TablePair tables = table_pair_open(STORE_MESSAGE, RowExclusiveLock);
	DeliveryWriter writer;

	delivery_writer_start(&writer);
	write_counts(attempts, &tables, &writer, 1);
	table_pair_close(&tables);
}
