/*
 * delivery.c
 *	  A message's delivery state, which is overwritten in its heap page.
 *
 * This is the only file that writes pages.  The columns have a fixed width and are in no index, and
 * the change is logged as generic WAL.  So it makes no dead row, and no rollback undoes it.
 *
 * That suits the count.  A hold must be undone, so it is written just before commit.  The commit
 * can fail even then, so the hold goes with the prior one and with the writer's transaction id,
 * and a reader asks the commit log which of the two counts.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/errors.h"
#include "base/xid.h"
#include "store/delivery.h"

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
	writer->rows[writer->count].id = id;
	writer->rows[writer->count++].delivery = *delivery;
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

#ifdef JMSQ_PORTABLE_WAL

static void
write_page(DeliveryWriter *writer, Delivery **places)
{
	char *page = (char *) BufferGetPage(writer->buffer);
	GenericXLogState *record = GenericXLogStart(writer->store->rel);
	char *copy = (char *) GenericXLogRegisterBuffer(record, writer->buffer, 0);

	for (int i = 0; i < writer->count; i++)
		memcpy(copy + ((char *) places[i] - page), &writer->rows[i].delivery, sizeof(Delivery));
	GenericXLogFinish(record);
	if (RelationNeedsWAL(writer->store->rel))
		writer->lsn = PageGetLSN(page);
}

#else

/*
 * Appends a fragment of a generic record: an offset in the page, a length, and that many bytes.
 * GenericXLogFinish() writes the same, but finds them by comparing two copies of the whole page,
 * which costs more than all the rest of a receive.
 */
static char *
append_fragment(char *end, Page page, const Delivery *old, const Delivery *new)
{
	const char *before = (const char *) old;
	const char *after = (const char *) new;
	OffsetNumber header[2];
	int first = 0;
	int last = sizeof(Delivery);

	while (first < last && before[first] == after[first])
		first++;
	while (first < last && before[last - 1] == after[last - 1])
		last--;
	header[0] = (OffsetNumber) (before + first - (const char *) page);
	header[1] = (OffsetNumber) (last - first);
	memcpy(end, header, sizeof(header));
	memcpy(end + sizeof(header), after + first, last - first);
	return end + sizeof(header) + (last - first);
}

static void
write_page(DeliveryWriter *writer, Delivery **places)
{
	char fragments[DELIVERY_WRITER_ROWS * (2 * sizeof(OffsetNumber) + sizeof(Delivery))];
	char *end = fragments;
	Page page = BufferGetPage(writer->buffer);

	START_CRIT_SECTION();
	for (int i = 0; i < writer->count; i++)
	{
		end = append_fragment(end, page, places[i], &writer->rows[i].delivery);
		*places[i] = writer->rows[i].delivery;
	}
	MarkBufferDirty(writer->buffer);
	if (RelationNeedsWAL(writer->store->rel))
	{
		XLogBeginInsert();
		XLogRegisterBuffer(0, writer->buffer, REGBUF_STANDARD);
		XLogRegisterBufData(0, fragments, (int) (end - fragments));
		writer->lsn = XLogInsert(RM_GENERIC_ID, 0);
		PageSetLSN(page, writer->lsn);
	}
	END_CRIT_SECTION();
}

#endif

void
delivery_flush(DeliveryWriter *writer)
{
	Delivery *places[DELIVERY_WRITER_ROWS];
	Page page;

	if (writer->count == 0)
		return;
	delivery_check_settings();

	LockBuffer(writer->buffer, BUFFER_LOCK_EXCLUSIVE);
	page = BufferGetPage(writer->buffer);
	for (int i = 0; i < writer->count; i++)
	{
		HeapTupleHeader header = find_row(page, writer->rows[i].offset, writer->rows[i].id);
		Delivery *delivery = &writer->rows[i].delivery;

		places[i] = &((MessagePrefix *) ((char *) header + header->t_hoff))->delivery;
		delivery->writer =
			delivery->hold == delivery->prior_hold
				? HeapTupleHeaderGetRawXmax(header)
				: (int64) (U64FromFullTransactionId(GetTopFullTransactionId()) ^ cluster_mask());
	}

	write_page(writer, places);
	UnlockReleaseBuffer(writer->buffer);
	writer->count = 0;
}
