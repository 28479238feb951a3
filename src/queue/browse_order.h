/*
 * browse_order.h
 *	  Reads a queue in the order in which a lone consumer would get its messages.
 */
#ifndef JMSQ_BROWSE_ORDER_H
#define JMSQ_BROWSE_ORDER_H

#include "queue/scan.h"

typedef struct BrowseOrder BrowseOrder;

/* The options must name a snapshot, and a purpose that uses no hint. */
extern BrowseOrder *browse_order_begin(TablePair *tables, const Destination *queue,
									   const ScanOptions *options);

/* Gives only the rows that the snapshot sees. */
extern MessageRow *browse_order_next(BrowseOrder *order);
extern void browse_order_end(BrowseOrder *order);

#endif
