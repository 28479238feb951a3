/*
 * lineup.c
 *	  Reads a queue in the order in which a lone consumer would get its messages.
 *
 * That is the order of positions, except that a message waits for those of its group with lower
 * ids.  So when the scan reaches a message of a group, the group is read in id order, up to its
 * first message that the scan has yet to reach.  If the reached one comes before that, its turn has
 * come, and so has the turn of those that follow it.
 *
 * This depends only on positions and on the snapshot, so each row is given once, whatever other
 * connections deliver meanwhile.
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "queue/lineup.h"

/* A group that takes less reading than this is read from its start each time, to save memory. */
#define BOOKMARK_ROWS 8

/* The group's rows before this id have all been given. */
typedef struct Bookmark
{
	int64 group;
	int64 id;
} Bookmark;

/* Reads a group's rows in one table. */
typedef struct Reader
{
	MessageCursor cursor;
	MessageRow *row; /* the next, or NULL at the end */
	bool is_spent;	 /* "row" has been given */
} Reader;

struct Lineup
{
	Twins *tables;
	Scan *scan;
	Snapshot snapshot;
	HTAB *bookmarks;

	/* While a group is being read. */
	int64 group;
	Position reached;
	bool has_turn;
	int reader_count;
	Reader readers[2]; /* indexed by "unlogged" */
};

Lineup *
lineup_begin(Twins *tables, const Destination *queue, const ScanOptions *options)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Bookmark), .hcxt = CurrentMemoryContext};
	Lineup *lineup = palloc0(sizeof(Lineup));

	lineup->tables = tables;
	lineup->scan = scan_begin(tables, queue, options);
	lineup->snapshot = options->snapshot;
	lineup->bookmarks =
		hash_create("jmsq bookmarks", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	lineup->reader_count = store_is_readable(STORE_MESSAGE, true) ? 2 : 1;
	return lineup;
}

static void
open_group(Lineup *lineup, const MessageRow *reached)
{
	const Bookmark *bookmark = hash_search(lineup->bookmarks, &reached->group, HASH_FIND, NULL);

	lineup->group = reached->group;
	lineup->reached = reached->position;
	lineup->has_turn = false;
	for (int unlogged = 0; unlogged < lineup->reader_count; unlogged++)
	{
		Reader *reader = &lineup->readers[unlogged];

		message_cursor_open_group(&reader->cursor, twins_get(lineup->tables, unlogged),
								  lineup->group, bookmark != NULL ? bookmark->id : PG_INT64_MIN,
								  lineup->snapshot);
		reader->is_spent = true;
	}
}

/* "next" is the group's first row that has not been given, if there is one. */
static void
close_group(Lineup *lineup, const MessageRow *next)
{
	int64 effort = 0;

	for (int unlogged = 0; unlogged < lineup->reader_count; unlogged++)
	{
		effort += lineup->readers[unlogged].cursor.cursor.fetched;
		message_cursor_close(&lineup->readers[unlogged].cursor);
	}
	if (next == NULL)
		hash_search(lineup->bookmarks, &lineup->group, HASH_REMOVE, NULL);
	else
	{
		Bookmark *bookmark = hash_search(lineup->bookmarks, &lineup->group,
										 effort > BOOKMARK_ROWS ? HASH_ENTER : HASH_FIND, NULL);

		if (bookmark != NULL)
			bookmark->id = next->position.id;
	}
	lineup->group = 0;
}

/* The group's next row in id order, of those that the scan gives sooner or later. */
static MessageRow *
read_group(Lineup *lineup)
{
	Reader *first = NULL;

	for (Reader *reader = lineup->readers; reader < lineup->readers + lineup->reader_count;
		 reader++)
	{
		while (reader->is_spent)
		{
			reader->row = message_cursor_next(&reader->cursor);
			reader->is_spent = reader->row != NULL && !(reader->row->row->visible &&
														scan_covers(lineup->scan, reader->row));
		}
		if (reader->row != NULL &&
			(first == NULL || reader->row->position.id < first->row->position.id))
			first = reader;
	}
	if (first == NULL)
		return NULL;
	first->is_spent = true;
	return first->row;
}

static MessageRow *
next_in_turn(Lineup *lineup)
{
	MessageRow *row;

	while ((row = read_group(lineup)) != NULL)
	{
		int order = position_compare(&row->position, &lineup->reached);

		if (order > 0)
			break;
		lineup->has_turn |= order == 0;
		if (lineup->has_turn)
			return row;
	}
	close_group(lineup, row);
	return NULL;
}

MessageRow *
lineup_next(Lineup *lineup)
{
	for (;;)
	{
		MessageRow *row;

		if (lineup->group != 0 && (row = next_in_turn(lineup)) != NULL)
			return row;
		row = scan_next(lineup->scan);
		if (row == NULL || (row->row->visible && row->group == 0))
			return row;
		if (row->row->visible)
			open_group(lineup, row);
	}
}

void
lineup_end(Lineup *lineup)
{
	if (lineup->group != 0)
		close_group(lineup, NULL);
	scan_end(lineup->scan);
	hash_destroy(lineup->bookmarks);
	pfree(lineup);
}
