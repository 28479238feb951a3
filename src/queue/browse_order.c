/*
 * browse_order.c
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

#include "base/hash.h"
#include "queue/browse_order.h"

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

struct BrowseOrder
{
	TablePair *tables;
	Scan *scan;
	Snapshot snapshot;
	HTAB *bookmarks;
	bool is_for_one_id; /* then the rest of its group does not matter */

	/* While a group is being read. */
	int64 group;
	Position reached;
	bool is_reached;
	int reader_count;
	Reader readers[2]; /* indexed by "unlogged" */
};

BrowseOrder *
browse_order_begin(TablePair *tables, const Destination *queue, const ScanOptions *options)
{
	BrowseOrder *order = palloc0(sizeof(BrowseOrder));

	order->tables = tables;
	order->scan = scan_begin(tables, queue, options);
	order->snapshot = options->snapshot;
	order->is_for_one_id = options->subset.id != 0;
	order->bookmarks =
		hash_table("jmsq bookmarks", sizeof(int64), sizeof(Bookmark), CurrentMemoryContext);
	order->reader_count = store_is_readable(STORE_MESSAGE, true) ? 2 : 1;
	return order;
}

static void
open_group(BrowseOrder *order, const MessageRow *reached)
{
	const Bookmark *bookmark = hash_search(order->bookmarks, &reached->group, HASH_FIND, NULL);

	order->group = reached->group;
	order->reached = reached->position;
	order->is_reached = false;
	for (int unlogged = 0; unlogged < order->reader_count; unlogged++)
	{
		Reader *reader = &order->readers[unlogged];

		message_cursor_open_group(&reader->cursor, table_pair_get(order->tables, unlogged),
								  order->group, bookmark != NULL ? bookmark->id : PG_INT64_MIN,
								  order->snapshot);
		reader->is_spent = true;
	}
}

/* "next" is the group's first row that has not been given, if there is one. */
static void
close_group(BrowseOrder *order, const MessageRow *next)
{
	int64 effort = 0;

	for (int unlogged = 0; unlogged < order->reader_count; unlogged++)
	{
		effort += order->readers[unlogged].cursor.cursor.fetched;
		message_cursor_close(&order->readers[unlogged].cursor);
	}
	if (next == NULL)
		hash_search(order->bookmarks, &order->group, HASH_REMOVE, NULL);
	else
	{
		Bookmark *bookmark = hash_search(order->bookmarks, &order->group,
										 effort > BOOKMARK_ROWS ? HASH_ENTER : HASH_FIND, NULL);

		if (bookmark != NULL)
			bookmark->id = next->position.id;
	}
	order->group = 0;
}

/* The group's next row in id order, of those that the scan gives sooner or later. */
static MessageRow *
read_group(BrowseOrder *order)
{
	Reader *first = NULL;

	for (Reader *reader = order->readers; reader < order->readers + order->reader_count; reader++)
	{
		while (reader->is_spent)
		{
			reader->row = message_cursor_next(&reader->cursor);
			reader->is_spent = reader->row != NULL && !(reader->row->row->visible &&
														scan_covers(order->scan, reader->row));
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
next_in_group(BrowseOrder *order)
{
	MessageRow *row;

	while ((row = read_group(order)) != NULL)
	{
		int comparison = position_compare(&row->position, &order->reached);

		if (comparison > 0)
			break;
		order->is_reached |= comparison == 0;
		if (order->is_reached)
			return row;
	}
	close_group(order, row);
	return NULL;
}

MessageRow *
browse_order_next(BrowseOrder *order)
{
	for (;;)
	{
		MessageRow *row;

		if (order->group != 0 && (row = next_in_group(order)) != NULL)
			return row;
		row = scan_next(order->scan);
		if (row == NULL || (row->row->visible && (row->group == 0 || order->is_for_one_id)))
			return row;
		if (row->row->visible)
			open_group(order, row);
	}
}

void
browse_order_end(BrowseOrder *order)
{
	if (order->group != 0)
		close_group(order, NULL);
	scan_end(order->scan);
	hash_destroy(order->bookmarks);
	pfree(order);
}
