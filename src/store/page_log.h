/*
 * page_log.h
 *	  Changes one page, and logs that as a generic WAL record.
 */
#ifndef JMSQ_PAGE_LOG_H
#define JMSQ_PAGE_LOG_H

#include "access/xlogdefs.h"
#include "storage/buf.h"
#include "storage/off.h"
#include "utils/relcache.h"

/* What each noted stretch costs beside its bytes, and the most that all may come to. */
#define PAGE_LOG_OVERHEAD (2 * sizeof(OffsetNumber))
#define PAGE_LOG_BYTES Max(2 * BLCKSZ, 8192)

typedef struct PageLog
{
	Relation rel;
	Buffer buffer;
	int length;
	char fragments[PAGE_LOG_BYTES];
} PageLog;

/*
 * The buffer is locked exclusively.  Change its page, note each stretch once it is
 * changed, and do nothing that can fail before the finish.
 */
extern void page_log_start(PageLog *log, Relation rel, Buffer buffer);
extern void page_log_note(PageLog *log, const void *start, Size length);

/* Gives the end of the record, or InvalidXLogRecPtr if the relation needs none. */
extern XLogRecPtr page_log_finish(PageLog *log);

#endif
