/*
 * range.h
 *	  Sets of positions in a queue, kept as a short list of ranges.
 */
#ifndef JMSQ_RANGE_H
#define JMSQ_RANGE_H

#include "shmem/blocker.h"

/* How many ranges a set keeps as a rule. */
#define USUAL_RANGES 32

/* Both ends are included. */
typedef struct Span
{
	Position first;
	Position last;
} Span;

typedef struct Range
{
	Span span;
	Blocker blocker;
	int64 waiting; /* how many rows were seen to wait for the blocker */
} Range;

/* The ranges are in order and do not overlap.  A set points into itself, so it cannot be copied. */
typedef struct RangeSet
{
	int count;
	Range *ranges;

	int usual; /* past this many, neighbours are merged */
	int most;  /* but ranges that wait for different transactions stay apart, up to this many */
	int kept_apart;
	TransactionId last_xid;

	/* Each range's "waiting" is exact while its blocker stands.  They are small, and never cut. */
	bool is_counted;

	int capacity;
	MemoryContext context;
	Range first_ranges[USUAL_RANGES / 4];
} RangeSet;

static inline Span
span_of(Position position)
{
	return (Span){position, position};
}

static inline Span
span_everything(void)
{
	return (Span){position_rank_start(0), position_rank_end(MAX_PRIORITY)};
}

static inline Span
span_of_rank(int rank)
{
	return (Span){position_rank_start(rank), position_rank_end(rank)};
}

/* Widens a span to cover another. */
extern void span_cover(Span *span, const Span *other);

/* A rough guess at the number of rows between two spans. */
extern double span_distance(const Span *a, const Span *b);

/* Is reading the rows between them cheaper than a second index descent? */
extern bool span_is_near(const Span *a, const Span *b);

extern void range_set_start(RangeSet *set, int usual, int most);
extern void range_set_clear(RangeSet *set);
extern void range_set_end(RangeSet *set);

/* Adds a range at the end, as it is. */
extern void range_set_push(RangeSet *set, const Range *range);

/* Adds a span with no blocker, in place of whatever it overlaps. */
extern void range_set_open(RangeSet *set, const Span *span);

/* Merges neighbours if there are too many. */
extern void range_set_shrink(RangeSet *set, TimestampTz now, int64 epoch);

/*
 * Adds a range that follows all others, and merges neighbours to keep the set small.
 * "adjacent" says that no row lies between it and the last one.
 */
extern void range_set_append(RangeSet *set, const Range *range, bool adjacent, TimestampTz now,
							 int64 epoch);

#endif
