/*
 * fold.h
 *	  Folds fresh tallies into their barriers' totals, and finishes the barriers that are complete.
 */
#ifndef JMSQ_FOLD_H
#define JMSQ_FOLD_H

#include "tables/tally.h"

/* The stamps at which a pass goes on, by "unlogged". */
typedef struct FoldPass
{
	int64 stamps[2];
} FoldPass;

#define FOLD_FROM(stamp) ((FoldPass){{(stamp), (stamp)}})

/* These need the maintenance lock.  The first does a slice, and gives whether more is left. */
extern bool fold_slice(FoldPass *pass);
extern void fold_all(void);

#endif
