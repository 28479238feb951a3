/*
 * page_log.c
 *	  Changes one page, and logs that as a generic WAL record.
 *
 * Such a record is a list of fragments: an offset in the page, a length, and that many bytes.
 * GenericXLogFinish() finds them by comparing two copies of the whole page, which costs more than
 * all the rest of a receive.  Here the caller names them, and the record is the same.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "store/page_log.h"

void
page_log_start(PageLog *log, Relation rel, Buffer buffer)
{
	log->rel = rel;
	log->buffer = buffer;
	log->length = 0;
	START_CRIT_SECTION();
}

void
page_log_note(PageLog *log, const void *start, Size length)
{
	OffsetNumber header[] = {(OffsetNumber) ((const char *) start - BufferGetPage(log->buffer)),
							 (OffsetNumber) length};

	Assert(header[0] + length <= BLCKSZ);
	Assert(log->length + sizeof(header) + length <= PAGE_LOG_BYTES);
	memcpy(log->fragments + log->length, header, sizeof(header));
	memcpy(log->fragments + log->length + sizeof(header), start, length);
	log->length += (int) (sizeof(header) + length);
}

XLogRecPtr
page_log_finish(PageLog *log)
{
	XLogRecPtr lsn = InvalidXLogRecPtr;

	MarkBufferDirty(log->buffer);
	if (RelationNeedsWAL(log->rel))
	{
		XLogBeginInsert();
		XLogRegisterBuffer(0, log->buffer, REGBUF_STANDARD);
		XLogRegisterBufData(0, log->fragments, log->length);
		lsn = XLogInsert(RM_GENERIC_ID, 0);
		PageSetLSN(BufferGetPage(log->buffer), lsn);
	}
	END_CRIT_SECTION();
	return lsn;
}
