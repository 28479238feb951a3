/*
 * range.c
 *	  Sets of positions in a queue, kept as a short list of ranges.
 *
 * A set may always grow, and a blocker may always clear early: either just makes a scan read
 * more.  So the choice of which ranges to merge is a matter of speed alone.
 */
#include "postgres.h"

#include <math.h>

#include "shmem/range.h"

#define NEAR_ROWS 16
#define FAR_ROWS 1e12

/* A counted range has about a page of rows, unless that would take too many ranges. */
#define COUNTED_ROWS 32

/* Rows that every scan must read again weigh this much more than rows that one scan must. */
#define EVERY_SCAN_WEIGHT 1000

void
span_cover(Span *span, const Span *other)
{
	if (position_compare(&other->first, &span->first) < 0)
		span->first = other->first;
	if (position_compare(&other->last, &span->last) > 0)
		span->last = other->last;
}

/* Within a rank, ids mostly rise with positions, and other queues' ids only add to the guess. */
static double
position_distance(const Position *a, const Position *b)
{
	return a->rank != b->rank ? FAR_ROWS : Min(fabs((double) a->id - (double) b->id), FAR_ROWS);
}

double
span_distance(const Span *a, const Span *b)
{
	if (position_compare(&a->last, &b->first) < 0)
		return position_distance(&a->last, &b->first);
	if (position_compare(&b->last, &a->first) < 0)
		return position_distance(&b->last, &a->first);
	return 0;
}

bool
span_is_near(const Span *a, const Span *b)
{
	return span_distance(a, b) <= NEAR_ROWS;
}

void
range_set_clear(RangeSet *set)
{
	set->count = set->kept_apart = 0;
	set->last_xid = InvalidTransactionId;
}

void
range_set_start(RangeSet *set, int usual, int most)
{
	range_set_clear(set);
	set->ranges = set->first_ranges;
	set->usual = Min(usual, most);
	set->most = most;
	set->is_counted = false;
	set->capacity = lengthof(set->first_ranges);
	set->context = CurrentMemoryContext;
}

void
range_set_end(RangeSet *set)
{
	if (set->ranges != set->first_ranges)
		pfree(set->ranges);
}

static void
make_room(RangeSet *set, int count)
{
	Range *ranges;

	if (count <= set->capacity)
		return;
	ranges = MemoryContextAlloc(set->context, 4 * count * sizeof(Range));
	memcpy(ranges, set->ranges, set->count * sizeof(Range));
	range_set_end(set);
	set->ranges = ranges;
	set->capacity = 4 * count;
}

void
range_set_push(RangeSet *set, const Range *range)
{
	make_room(set, set->count + 1);
	set->ranges[set->count++] = *range;
}

/* Replaces "removed" ranges, from index "at" on, with "added" ones. */
static void
replace_ranges(RangeSet *set, int at, int removed, const Range *ranges, int added)
{
	make_room(set, set->count - removed + added);
	memmove(&set->ranges[at + added], &set->ranges[at + removed],
			(set->count - at - removed) * sizeof(Range));
	memcpy(&set->ranges[at], ranges, added * sizeof(Range));
	set->count += added - removed;
}

void
range_set_open(RangeSet *set, const Span *span)
{
	Range pieces[3];
	Range *opened;
	int count = 0;
	int from = 0;
	int to;

	while (from < set->count && position_compare(&set->ranges[from].span.last, &span->first) < 0)
		from++;
	to = from;
	while (to < set->count && position_compare(&set->ranges[to].span.first, &span->last) <= 0)
		to++;
	for (int i = from; i < to && set->is_counted; i++)
		set->ranges[i].blocker = BLOCKER_NONE;

	/* What sticks out at either end keeps its blocker, or joins the span if it has none. */
	if (from < to && !blocker_is_none(&set->ranges[from].blocker) &&
		position_compare(&set->ranges[from].span.first, &span->first) < 0)
	{
		pieces[count] = set->ranges[from];
		pieces[count++].span.last = position_before(span->first);
	}
	opened = &pieces[count++];
	*opened = (Range){*span, BLOCKER_NONE, 0};
	if (from < to && !blocker_is_none(&set->ranges[to - 1].blocker) &&
		position_compare(&set->ranges[to - 1].span.last, &span->last) > 0)
	{
		pieces[count] = set->ranges[to - 1];
		pieces[count++].span.first = position_after(span->last);
	}
	for (int i = from; i < to; i++)
		if (blocker_is_none(&set->ranges[i].blocker))
			span_cover(&opened->span, &set->ranges[i].span);

	replace_ranges(set, from, to - from, pieces, count);
}

static Range
merge(const Range *a, const Range *b, int64 epoch)
{
	return (Range){{a->span.first, b->span.last},
				   blocker_merge(&a->blocker, &b->blocker, epoch),
				   a->waiting + b->waiting};
}

/* How many more rows scans would read if a range and the next were one. */
static double
merge_cost(const RangeSet *set, const Range *a, TimestampTz now, int64 epoch)
{
	const Range *b = a + 1;
	double rows = set->is_counted ? position_distance(&a->span.first, &b->span.last)
								  : span_distance(&a->span, &b->span);
	Blocker merged;

	if (!set->is_counted && blocker_is_similar(&a->blocker, &b->blocker, now))
		return rows;
	rows += (double) (a->waiting + b->waiting);
	merged = blocker_merge(&a->blocker, &b->blocker, epoch);
	return blocker_is_none(&merged) ? rows * EVERY_SCAN_WEIGHT : rows;
}

static int
compare_costs(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

/*
 * Building a long set must take linear time.  So this looks only at as many ranges, from the end,
 * as the set usually has; and if those are many, it merges many of the cheapest pairs at once.
 */
void
range_set_shrink(RangeSet *set, TimestampTz now, int64 epoch)
{
	int pairs = Min(set->count - 1, set->usual);
	int merges = 1 + (set->usual - USUAL_RANGES) / 4;
	Range *kept;
	double *costs;
	double highest = HUGE_VAL;

	if (set->count <= Min(set->usual + 2 * set->kept_apart, set->most))
		return;
	kept = &set->ranges[set->count - 1 - pairs];
	costs = palloc(2 * pairs * sizeof(double));
	for (int i = 0; i < pairs; i++)
	{
		costs[i] = costs[pairs + i] = merge_cost(set, &kept[i], now, epoch);
		highest = Min(highest, costs[i]);
	}
	if (merges > 1)
	{
		qsort(costs + pairs, pairs, sizeof(double), compare_costs);
		highest = costs[pairs + merges - 1];
	}

	for (int i = 0, count = 0; i <= pairs; i++, count++)
	{
		kept[count] = kept[i];
		if (i < pairs && costs[i] <= highest && merges-- > 0)
		{
			kept[count] = merge(&kept[count], &kept[++i], epoch);
			set->count--;
		}
	}
	pfree(costs);
}

static bool
go_together(const RangeSet *set, const Range *a, const Range *b, TimestampTz now)
{
	if (set->is_counted)
		return a->blocker.xid == b->blocker.xid && a->waiting + b->waiting <= COUNTED_ROWS;
	return blocker_is_similar(&a->blocker, &b->blocker, now);
}

void
range_set_append(RangeSet *set, const Range *range, bool adjacent, TimestampTz now, int64 epoch)
{
	if (set->count > 0)
	{
		Range *last = &set->ranges[set->count - 1];

		/* A row that is being replaced shares its position with its successor. */
		if (position_compare(&last->span.last, &range->span.first) >= 0 ||
			(go_together(set, last, range, now) &&
			 (adjacent || span_is_near(&last->span, &range->span))))
		{
			*last = merge(last, range, epoch);
			return;
		}
	}
	range_set_push(set, range);

	/* No one blocker can stand for two transactions.  Such a range also parts its neighbours. */
	if (TransactionIdIsValid(range->blocker.xid) && range->blocker.xid != set->last_xid)
	{
		set->last_xid = range->blocker.xid;
		set->kept_apart++;
	}
	range_set_shrink(set, now, epoch);
}
