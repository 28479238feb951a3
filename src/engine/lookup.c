/*
 * lookup.c
 *	  Finds the rows of one message by its id.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "destination/resolve.h"
#include "engine/lookup.h"

/* Where the row is, if it is a copy of what was published to the topic. */
static const Destination *
find_copy(const Destination *topic, const MessageRow *row, bool with_dead)
{
	const Destination *queue = resolve_key(row->queue);
	Message message;

	if (queue == NULL ||
		!(queue->kind == KIND_SUBSCRIPTION || (with_dead && message_is_dead_letter(row))))
		return NULL;
	message_read(row, &message);
	return message.sent_to != NULL && strcmp(text_to_cstring(message.sent_to), topic->name) == 0
			   ? queue
			   : NULL;
}

void
lookup_message(TablePair *tables, const Destination *destination, int64 id, bool with_dead,
			   Snapshot snapshot, LookupVisitor visit, void *argument)
{
	bool is_topic = destination->kind == KIND_TOPIC;
	bool goes_on = id > 0;

	for (int unlogged = 0; goes_on && unlogged < 2 && store_is_readable(STORE_MESSAGE, unlogged);
		 unlogged++)
	{
		Store *store = table_pair_get(tables, unlogged);
		MessageCursor cursor;
		MessageRow *row;

		if (is_topic)
			message_cursor_open_id(&cursor, store, id, snapshot);
		else
		{
			Position first = position_rank_start(0);
			Position last = position_rank_end(MAX_PRIORITY);

			message_cursor_open(&cursor, store, &(MessageSubset){.id = id}, snapshot);
			message_cursor_seek(&cursor, destination->id.key, &first, &last);
		}
		while (goes_on && (row = message_cursor_next(&cursor)) != NULL)
		{
			const Destination *queue = !row->row->visible ? NULL
									   : is_topic		  ? find_copy(destination, row, with_dead)
														  : destination;

			if (queue != NULL)
				goes_on = visit(argument, queue, row);
		}
		message_cursor_close(&cursor);
	}
}
