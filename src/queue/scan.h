/*
 * scan.h
 *	  Reads a queue in delivery order, skipping what a hint rules out, and improves the hint.
 */
#ifndef JMSQ_SCAN_H
#define JMSQ_SCAN_H

#include "shmem/hint.h"
#include "store/destination.h"
#include "store/message.h"

typedef enum ScanPurpose
{
	SCAN_RECEIVE,  /* the rows that are due, under the hint for its tag */
	SCAN_UPKEEP,   /* the same, under upkeep's hint */
	SCAN_UNHINTED, /* all the rows that are due */
	SCAN_ALL	   /* all rows */
} ScanPurpose;

typedef struct ScanOptions
{
	ScanPurpose purpose;
	int64 tag;		   /* stands for the selector */
	int64 correlation; /* if not 0, only rows with this correlation key */
	bool is_one_off;   /* not worth a new hint */
	Snapshot snapshot;
	TimestampTz now;
	int64 lookahead_ms; /* a range whose time is this near is read already */
} ScanOptions;

typedef struct Scan Scan;

extern Scan *scan_begin(Twins *tables, const Destination *queue, const ScanOptions *options);

/* The hint forgets each row that this gives, unless scan_keep() is called before the next. */
extern MessageRow *scan_next(Scan *scan);
extern void scan_keep(Scan *scan, Obstacle obstacle);

/* Is this one of the rows that a scan with no hint gives? */
extern bool scan_covers(const Scan *scan, const MessageRow *message);

/* How many index entries the scan has followed, those of dead rows included. */
extern int64 scan_effort(const Scan *scan);

/* Has a transaction that the hint waited for ended?  Known once all rows have been read. */
extern bool scan_saw_transaction_end(const Scan *scan);

/* Gives the first time at which it is worth scanning again, as far as the scan can tell. */
extern TimestampTz scan_end(Scan *scan);

#endif
