/*
 * delivery.h
 *	  A message's delivery state, which is overwritten in its heap page.
 */
#ifndef JMSQ_DELIVERY_H
#define JMSQ_DELIVERY_H

#include "access/xlogdefs.h"

#include "base/position.h"
#include "store/cursor.h"

/* 0 for none, the end of a lease if positive, and a connection's token negated if negative. */
typedef int64 Hold;

#define HOLD_NONE INT64CONST(0)

/* Laid out as the columns are. */
typedef struct Delivery
{
	int64 token; /* of the latest delivery */
	Hold hold;
	Hold prior_hold;	  /* stands in for "hold" if "writer" failed to commit */
	TimestampTz retry_at; /* not to be delivered again before this */
	TimestampTz received_at;
	int32 count;
	int32 holder_pid;
	int64 writer; /* if the holds differ, its transaction; if not, the row's xmax at the time */
} Delivery;

#define DELIVERY_WRITER_ROWS 64

/* Collects the changes to one page, so that they take one WAL record. */
typedef struct DeliveryWriter
{
	Store *store;
	Buffer buffer;
	XLogRecPtr lsn; /* of the last record written */
	int count;
	struct
	{
		OffsetNumber offset;
		bool is_count_only;
		int64 id;
		Delivery delivery;
	} rows[DELIVERY_WRITER_ROWS];
} DeliveryWriter;

static inline bool
hold_is_lease(Hold hold)
{
	return hold > 0;
}

/* Gives the hold that counts as both "hold" and "prior_hold". */
extern Delivery delivery_read(const Row *row);

extern void delivery_writer_start(DeliveryWriter *writer);

/* Before the flush, this transaction must lock or delete the row. */
extern void delivery_write(DeliveryWriter *writer, Store *store, const ItemPointerData *tid,
						   int64 id, const Delivery *delivery);

/* For a row that this transaction has locked or deleted. */
extern void delivery_write_count(DeliveryWriter *writer, Store *store, const ItemPointerData *tid,
								 int64 id, int32 count);

extern void delivery_flush(DeliveryWriter *writer);

/* Raises an error if the server's settings make writing unsafe. */
extern void delivery_check_settings(void);

#endif
