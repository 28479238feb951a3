/*
 * delivery.c
 *	  A message's delivery state, which is overwritten in its heap page.
 *
 * The columns have a fixed width and are in no index, and the change is logged as generic WAL.  So
 * it makes no dead row, and no rollback undoes it.
 *
 * That suits the count.  A hold must be undone, so it is written just before commit.  The commit
 * can fail even then, so the hold goes with the prior one and with the writer's transaction id,
 * and a reader asks the commit log which of the two counts.  Writing the hold with the count would
 * save a record, but leave every rollback to the commit log, which a dump does not carry.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/errors.h"
#include "base/xid.h"
#include "store/page_log.h"
#include "tables/delivery.h"

/* The first columns of a message row.  None of them can be NULL. */
typedef struct MessagePrefix
{
	int64 lane;
	TimestampTz due;
	int64 id;
	Delivery delivery;
} MessagePrefix;

StaticAssertDecl(sizeof(MessagePrefix) == ROW_PREFIX_WORDS * sizeof(int64),
				 "a Row must copy exactly the delivery state and what precedes it");
StaticAssertDecl(PAGE_LOG_OVERHEAD + sizeof(Delivery) <= PAGE_LOG_BYTES / DELIVERY_WRITER_ROWS,
				 "a writer's rows must fit one record");

/* Mixed in, this makes the id mean nothing in any other cluster that a dump is restored to. */
static inline uint64
cluster_mask(void)
{
	return GetSystemIdentifier();
}

Delivery
delivery_read(const Row *row)
{
	Delivery delivery;

	memcpy(&delivery, (const char *) row->prefix + offsetof(MessagePrefix, delivery),
		   sizeof(delivery));
	if (delivery.hold != delivery.prior_hold)
	{
		FullTransactionId writer = FullTransactionIdFromU64(delivery.writer ^ cluster_mask());

		if (xid_fate_full(writer) == XID_ABORTED)
			delivery.hold = delivery.prior_hold;
		delivery.prior_hold = delivery.hold;
	}
	return delivery;
}

void
delivery_check_settings(void)
{
	if (wal_consistency_checking[RM_GENERIC_ID])
		ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
				errmsg("jmsq cannot run while wal_consistency_checking covers generic records"),
				errdetail("That check does not mask hint bits, so it would stop recovery."),
				errhint("Remove \"generic\" and \"all\" from wal_consistency_checking."));
}

void
delivery_writer_start(DeliveryWriter *writer)
{
	writer->store = NULL;
	writer->buffer = InvalidBuffer;
	writer->lsn = InvalidXLogRecPtr;
	writer->count = 0;
}

void
delivery_write(DeliveryWriter *writer, Store *store, const ItemPointerData *tid, int64 id,
			   const Delivery *delivery)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(tid);

	if (writer->count > 0 && (writer->store != store || writer->count == DELIVERY_WRITER_ROWS ||
							  BufferGetBlockNumber(writer->buffer) != block))
		delivery_flush(writer);
	if (writer->count == 0)
	{
		writer->store = store;
		writer->buffer = ReadBuffer(store->rel, block);
	}
	writer->rows[writer->count].offset = ItemPointerGetOffsetNumberNoCheck(tid);
	writer->rows[writer->count].is_count_only = false;
	writer->rows[writer->count].id = id;
	writer->rows[writer->count++].delivery = *delivery;
}

void
delivery_write_count(DeliveryWriter *writer, Store *store, const ItemPointerData *tid, int64 id,
					 int32 count)
{
	delivery_write(writer, store, tid, id, &(Delivery){.count = Max(count, 0)});
	writer->rows[writer->count - 1].is_count_only = true;
}

/* Only this transaction's own CLUSTER or TRUNCATE can have moved a row that it has locked. */
static HeapTupleHeader
find_row(Page page, OffsetNumber offset, int64 id)
{
	if (offset <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(PageGetItemId(page, offset)))
	{
		HeapTupleHeader header = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));

		if (((MessagePrefix *) ((char *) header + header->t_hoff))->id == id)
			return header;
	}
	ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
			errmsg("message %lld has moved since this transaction locked it", (long long) id),
			errhint("Do not rewrite jmsq's tables in a transaction that receives from them."));
}

static void
overwrite(PageLog *log, Delivery *place, const Delivery *delivery)
{
	const char *before = (const char *) place;
	const char *after = (const char *) delivery;
	int first = 0;
	int last = sizeof(Delivery);

	while (first < last && before[first] == after[first])
		first++;
	while (first < last && before[last - 1] == after[last - 1])
		last--;
	*place = *delivery;
	page_log_note(log, (char *) place + first, last - first);
}

static void
write_page(DeliveryWriter *writer, FullTransactionId top_xid)
{
	Page page = BufferGetPage(writer->buffer);
	HeapTupleHeader headers[DELIVERY_WRITER_ROWS];
	PageLog log;
	XLogRecPtr lsn;

	for (int i = 0; i < writer->count; i++)
		headers[i] = find_row(page, writer->rows[i].offset, writer->rows[i].id);

	page_log_start(&log, writer->store->rel, writer->buffer);
	for (int i = 0; i < writer->count; i++)
	{
		HeapTupleHeader header = headers[i];
		Delivery *place = &((MessagePrefix *) ((char *) header + header->t_hoff))->delivery;
		Delivery *delivery = &writer->rows[i].delivery;

		if (writer->rows[i].is_count_only)
		{
			int32 count = delivery->count;

			*delivery = *place;
			delivery->count = count;
		}
		else
			delivery->writer = delivery->hold == delivery->prior_hold
								   ? HeapTupleHeaderGetRawXmax(header)
								   : (int64) (U64FromFullTransactionId(top_xid) ^ cluster_mask());
		overwrite(&log, place, delivery);
	}
	lsn = page_log_finish(&log);
	writer->lsn = Max(writer->lsn, lsn);
}

void
delivery_flush(DeliveryWriter *writer)
{
	FullTransactionId top_xid;

	if (writer->count == 0)
		return;
	delivery_check_settings();
	top_xid = GetTopFullTransactionId();

	LockBuffer(writer->buffer, BUFFER_LOCK_EXCLUSIVE);
	write_page(writer, top_xid);
	UnlockReleaseBuffer(writer->buffer);
	writer->count = 0;
}
