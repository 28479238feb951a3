/*
 * shared_bodies.c
 *	  When a published body is stored once for all its copies, and when it goes.
 *
 * No row counts the copies, since consumers would fight over it.  Whoever deletes a copy notes its
 * id, and maintenance deletes the body if the index by id shows no other.
 *
 * - That look is under one snapshot.  Without one, it could pass the place of a moved copy's new
 *	 row before the insert, and reach its old row after the commit.
 * - The note comes before the commit, so maintenance may still see the copy.  Unless it finds one
 *   that nobody is deleting, it notes the id again.  So it does if the body itself is uncommitted.
 * - A crash loses the notes, so a new worker looks at every body.  It spares the restored ones: a
 *	 restore that is under way may have loaded them and not yet their copies.  So whoever deletes
 *   a restored copy first marks its body as an ordinary one.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "lock/locks.h"
#include "queue/shared_bodies.h"
#include "tables/shared_body.h"

/*
 * A shared body costs each receive a lookup, so it has to save this much in all and for each copy.
 */
#define MIN_SAVED_BYTES 2048
#define MIN_BODY_BYTES 512

typedef struct Sweep
{
	TablePair tables;
	Snapshot snapshot;
	bool was_noted;
} Sweep;

/* A sender that has reserved its id and time may have used both before. */
static void
share_unless_taken(Message *message)
{
	lock_briefly(LOCK_MESSAGE_ID, message->position.id);
	message->shares_body = !shared_body_exists(message);
	if (message->shares_body)
		shared_body_insert(message);
	lock_release(LOCK_MESSAGE_ID, message->position.id);
}

void
bodies_share(TablePair *tables, Message *message, int copies)
{
	struct varlena *body = message->body != NULL ? message->body : message->body_bytes;
	Size size = body == NULL ? 0 : toast_datum_size(PointerGetDatum(body));

	message->shares_body = size >= MIN_BODY_BYTES && copies > 1 &&
						   size * (copies - 1) >= MIN_SAVED_BYTES &&
						   shared_body_is_possible(table_pair_get(tables, false));
	if (message->shares_body && message->position.due > message->deliver_at)
		share_unless_taken(message);
	else if (message->shares_body)
		shared_body_insert(message);
}

static bool
is_orphan(void *argument, const SharedBody *body)
{
	Sweep *sweep = argument;
	bool has_copy = false;
	bool has_lasting_copy = false;
	MessageCursor cursor;
	MessageRow *copy;

	if (body->is_restored && !sweep->was_noted)
		return false;
	if (body->is_in_doubt)
	{
		orphans_note((IdSpan){body->id, body->id});
		return false;
	}
	message_cursor_open_id(&cursor, table_pair_get(&sweep->tables, false), body->id,
						   sweep->snapshot);
	while (!has_lasting_copy && (copy = message_cursor_next(&cursor)) != NULL)
		if (copy->row->visible && message_shares_body(copy) &&
			message_body_time(copy) == body->sent_at)
		{
			has_copy = true;
			has_lasting_copy = !copy->row->gone && !copy->row->deleting;
		}
	message_cursor_close(&cursor);

	if (has_copy && !has_lasting_copy)
		orphans_note((IdSpan){body->id, body->id});
	return !has_copy;
}

int64
bodies_delete_orphans(IdSpan span, bool was_noted, int64 *budget)
{
	Sweep sweep = {table_pair_open(STORE_MESSAGE, AccessShareLock), NULL, was_noted};
	int64 next;

	/* An open TRUNCATE hides rows from every snapshot, so its end comes before this one. */
	table_pair_get(&sweep.tables, false);
	CommandCounterIncrement();
	sweep.snapshot = RegisterSnapshot(GetLatestSnapshot());
	next = shared_body_sweep(span.first, span.last, sweep.snapshot, budget, is_orphan, &sweep);
	UnregisterSnapshot(sweep.snapshot);
	table_pair_close(&sweep.tables);
	return next;
}
