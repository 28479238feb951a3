/*
 * scan.h
 *	  Reads a queue in delivery order, skipping what a hint rules out, and improves the hint.
 */
#ifndef JMSQ_SCAN_H
#define JMSQ_SCAN_H

#include "shmem/hint.h"
#include "tables/destination.h"
#include "tables/message.h"

typedef enum ScanPurpose
{
	SCAN_RECEIVE,	  /* the rows that are due, under the hint for its tag */
	SCAN_MAINTENANCE, /* the same, under maintenance's hint */
	SCAN_UNHINTED,	  /* all the rows that are due */

	/* From here on, delayed rows too. */
	SCAN_ALL,	   /* all rows */
	SCAN_LENGTH,   /* the same, under a hint that forgets the dead ones */
	SCAN_IN_FLIGHT /* those whose flight may have begun or ended since they were counted */
} ScanPurpose;

typedef struct ScanOptions
{
	ScanPurpose purpose;
	int64 tag; /* stands for the selector */
	MessageSubset subset;
	bool is_one_off; /* not worth a new hint */

	/* Only the rows of subset.tenant, even if that is TENANT_UNTAGGED.  A receive names a rank. */
	bool is_for_tenant;
	int rank;

	Snapshot snapshot;
	TimestampTz now;
	int64 lookahead_ms; /* a range whose time is this near is read already */
} ScanOptions;

/* What a scan has left behind. */
typedef struct ScanResult
{
	TimestampTz next; /* the first time at which it seems worth scanning again */
	int64 waiting;	  /* how many rows are known to wait; of a SCAN_IN_FLIGHT, to be in flight */

	/* Of a tenant's scan, and of a SCAN_IN_FLIGHT. */
	Blocker blocker;		   /* one for all that is due and was kept; permanent if nothing was */
	TimestampTz first_delayed; /* nothing else is due before this */
} ScanResult;

#define SCAN_LEFT_NOTHING ((ScanResult){TIME_NEVER, 0, blocker_until(TIME_NEVER), TIME_NEVER})

typedef struct Scan Scan;

/* Not in a session that has turned them off, nor on a standby, which hears of no change. */
extern bool scan_may_use_hints(void);

/* Not if rows could come or go unnoticed in one of the tables that are open. */
extern bool scan_may_save_hints(const TablePair *tables);

/* At least as many rows as a SCAN_IN_FLIGHT would count.  It reads none. */
extern int64 scan_most_in_flight(const Destination *queue, const ScanOptions *options);

extern Scan *scan_begin(TablePair *tables, const Destination *queue, const ScanOptions *options);

/* The hint forgets each row that this gives, unless scan_keep() is called before the next. */
extern MessageRow *scan_next(Scan *scan);
extern void scan_keep(Scan *scan, Blocker blocker);

/* Is this one of the rows that a scan with no hint gives? */
extern bool scan_covers(const Scan *scan, const MessageRow *message);

/* How many index entries the scan has followed, those of dead rows included. */
extern int64 scan_effort(const Scan *scan);

/* Has a transaction that the hint waited for ended?  Known once all rows have been read. */
extern bool scan_saw_transaction_end(const Scan *scan);

extern ScanResult scan_end(Scan *scan);

#endif
