/*
 * hint.h
 *	  Where in a queue there can be something to do.
 */
#ifndef JMSQ_HINT_H
#define JMSQ_HINT_H

#include "shmem/range.h"

/* Which rows a hint is about. */
typedef enum HintKind
{
	HINT_RECEIVE,	  /* those that a receive may get */
	HINT_MAINTENANCE, /* those that maintenance may have to move */
	HINT_LENGTH,	  /* all that exist */
	HINT_IN_FLIGHT,	  /* those that may be in flight; "waiting" counts them: see queue/limit.c */
	HINT_UNTAGGED,	  /* as HINT_RECEIVE, but of the untagged ones only */
	HINT_TURNS		  /* not rows but tenants, at hint_turn_position(), that a receive may serve */
} HintKind;

/* Whose rows a hint is about: a whole queue's, or only those of one of its tenants. */
typedef struct HintOwner
{
	QueueId queue;
	TenantKey tenant; /* TENANT_UNTAGGED for the whole queue */
} HintOwner;

static inline HintOwner
hint_owner_queue(QueueId queue)
{
	return (HintOwner){queue, TENANT_UNTAGGED};
}

/*
 * The two sets of a HINT_TURNS.  The second is of rows: those that were not yet due when they were
 * last seen, and whose tenants the first may therefore lack.
 */
#define TURNS_TENANTS 0
#define TURNS_DELAYED 1

/* A scan's private copy of a hint.  Except in a HINT_TURNS, "unlogged" indexes the arrays. */
typedef struct Hint
{
	/* Set by the caller. */
	HintOwner owner;
	HintKind kind;
	int64 tag;	 /* equal for scans that rule out the same rows; the checkout changes it */
	Span domain; /* all that it can ever cover */

	RangeSet sets[2];
	RangeSet inserts[2]; /* spans to open when a transaction ends; unordered, and may overlap */
	int most_ranges;	 /* that one set of it can keep */
	bool is_new;
	bool tidy;		/* many waiting rows may be gone: the scan should check on them */
	uint64 version; /* that it will have once it is checked in */
	uint64 checkout;
} Hint;

/* What a HINT_IN_FLIGHT says before it has been scanned. */
#define UNCOUNTED_ROWS PG_INT32_MAX

/* Some rows of one queue. */
typedef struct HintPlace
{
	QueueId queue;
	TenantKey tenant;
	bool unlogged;
	Span span; /* within one rank */
} HintPlace;

/* Distances are guessed from ids, so the id says roughly where among all keys this one is. */
static inline Position
hint_turn_position(int rank, TenantKey tenant)
{
	return (Position){rank, tenant, tenant >> 38};
}

/* Starts the sets, as a hint that rules nothing out. */
extern void hint_begin(Hint *hint);
extern void hint_end(Hint *hint);

/* Fills the sets, whose blockers need refreshing.  False if there is no hint and no "create". */
extern bool hint_check_out(Hint *hint, bool create, TimestampTz now);

/* Saves what the scan found, unless one that began later has, or the hint has been dropped. */
extern void hint_check_in(const Hint *hint, const RangeSet *const sets[2], TimestampTz now);

/* At least as many as the rows that a HINT_IN_FLIGHT is about, with no checkout. */
extern int64 hint_most_in_flight(const Hint *hint);

/* Makes receivers look at rows again.  They must be in the index, and locked if not new. */
extern void hint_reopen(const HintPlace *place);

/* The same for maintenance. */
extern void hint_reopen_for_maintenance(QueueId id, bool unlogged, const Span *span);

/* Of these rows, which are locked, so many have gone in flight; and others may be about to land. */
extern void hint_note_flight(const HintPlace *place, int64 started, bool may_end);

/*
 * Call the first before reading a tenant's settings or counting what it has in flight.  The second
 * gives the tenant its turn again, in the ranks in which that has been done.
 */
extern void hint_note_tenant_limit(QueueId id, int rank);
extern void hint_reopen_limited_tenant(QueueId id, TenantKey tenant);

/* Makes receivers look at the whole queue again, once this time has come. */
extern void hint_rescan_at(QueueId id, TimestampTz time);

/* Drops all that was learned from a queue's rows; for NULL, of every queue of this database. */
extern void hint_forget(const QueueId *id);

#endif
