/*
 * leaf.h
 *	  Inserts many entries into a B-tree, a leaf page at a time.
 */
#ifndef JMSQ_LEAF_H
#define JMSQ_LEAF_H

#include "store/store.h"

/*
 * Puts the tuples in an index that is not partial, with no check for uniqueness.  Gives false, and
 * does nothing, if they are too few or the index is not of the right kind.
 */
extern bool leaf_insert_all(Store *store, StoreIndex *index, HeapTuple *tuples, int count);

#endif
