/*
 * lineup.h
 *	  Reads a queue in the order in which a lone consumer would get its messages.
 */
#ifndef JMSQ_LINEUP_H
#define JMSQ_LINEUP_H

#include "queue/scan.h"

typedef struct Lineup Lineup;

/* The options must name a snapshot, and a purpose that uses no hint. */
extern Lineup *lineup_begin(Twins *tables, const Destination *queue, const ScanOptions *options);

/* Gives only the rows that the snapshot sees. */
extern MessageRow *lineup_next(Lineup *lineup);
extern void lineup_end(Lineup *lineup);

#endif
