/*
 * message.h
 *	  The rows that hold messages, and the orders in which they can be read.
 */
#ifndef JMSQ_MESSAGE_H
#define JMSQ_MESSAGE_H

#include "tables/delivery.h"

/* The values are stored. */
typedef enum BodyType
{
	BODY_NONE = 'n',
	BODY_TEXT = 't',
	BODY_BYTES = 'b',
	BODY_OBJECT = 'o',
	BODY_MAP = 'm',
	BODY_STREAM = 's'
} BodyType;

/* A whole message.  Any pointer can be NULL, and what it points to can be toasted. */
typedef struct Message
{
	QueueKey queue;
	Position position;
	Delivery delivery;
	bool keeps_receipt; /* a new row for it has the token, and the hold, which has lapsed */
	TimestampTz sent_at;
	TimestampTz deliver_at;
	TimestampTz expires_at; /* or TIME_NEVER */
	int64 producer_txid;
	int32 group_seq; /* or 0 */
	BodyType body_type;
	bool persistent;
	bool dead_letter;
	Oid sender;	   /* InvalidOid if release 1.1 stored it; NO_ROLE if a restore lacked the role */
	text *user_id; /* the sender's name at the time */
	text *app_id;
	text *sent_to; /* NULL if it was sent straight to its queue */
	text *correlation_id;
	text *reply_to;
	text *type;
	text *group_id;
	struct varlena *properties; /* jsonb */
	text *body;
	bytea *body_bytes;
	bool shares_body;		/* the body is not in the row: see message_fetch_body() */
	TimestampTz amended_at; /* names the shared body, if that is not the one that was sent; or 0 */
	int64 barrier;			/* the id of the one in which it is pending, or 0 */

	/* These follow from the queue's settings at the time of the send.  The keys are 0 for none. */
	TenantKey tenant_key;
	int64 last_value_key;
	text *tenant;
} Message;

/* As much of a stored message as decides whether it can be delivered. */
typedef struct MessageRow
{
	Row *row;
	QueueKey queue;
	Position position;
	Delivery delivery;
	TimestampTz expires_at;
	int64 group; /* a digest of the queue and the group id, or 0 */
	TenantKey tenant_key;
	int64 last_value_key;
} MessageRow;

/* Which of a queue's messages to read.  The first field that is not 0 counts. */
typedef struct MessageSubset
{
	int64 id; /* those then come in the order of their ranks only */
	int64 correlation;
	TenantKey tenant;
} MessageSubset;

typedef struct MessageCursor
{
	Cursor cursor;
	MessageRow current;
	MessageSubset subset;
} MessageCursor;

static inline bool
message_is_unlogged(const MessageRow *message)
{
	return message->row->store->unlogged;
}

/* The key under which a queue's messages with this group id or correlation id are indexed. */
extern int64 message_header_key(QueueKey queue, const char *data, int length);
extern int64 message_group(const Message *message);

extern HeapTuple message_form(Store *store, const Message *message);
extern void message_peek(MessageRow *message, Row *row);
extern bool message_is_dead_letter(const MessageRow *message);

/* Is it the row that the send itself inserted?  If in doubt, this says no. */
extern bool message_is_as_sent(const MessageRow *message);

extern bool message_shares_body(const MessageRow *message);

/* With the id, this names the body that it shares. */
extern TimestampTz message_body_time(const MessageRow *message);

extern int64 message_correlation(const MessageRow *message);
extern int64 message_barrier(const MessageRow *message);

/* The result points into the row's buffer. */
extern void message_read(const MessageRow *row, Message *message);

/* Call this before using the body of a message that was read.  It may have to be fetched. */
extern void message_fetch_body(Message *message);

/* Instead of that: fetches at most "limit" bytes of it, and gives its full size. */
extern Size message_cut_body(Message *message, Size limit);

/* The same for a body that points into a row already. */
extern Size message_copy_body(Message *message, Size limit);

/* The bytes of its body and properties, as a client gets them. */
extern Size message_size(const Message *message);

/* Frees the body if it was fetched. */
extern void message_free_body(Message *message);

/* In delivery order.  The subset can be NULL for all. */
extern void message_cursor_open(MessageCursor *cursor, Store *store, const MessageSubset *subset,
								Snapshot snapshot);

/* The cursor can run past "last".  For a tenant, both positions must have one rank. */
extern void message_cursor_seek(MessageCursor *cursor, QueueKey queue, const Position *first,
								const Position *last);

/* One group, in id order. */
extern void message_cursor_open_group(MessageCursor *cursor, Store *store, int64 group,
									  int64 first_id, Snapshot snapshot);

/* The rows with one id, in all queues. */
extern void message_cursor_open_id(MessageCursor *cursor, Store *store, int64 id,
								   Snapshot snapshot);

/* The rows with one last-value key, from the last id down to the first. */
extern void message_cursor_open_last_value(MessageCursor *cursor, Store *store, int64 key,
										   int64 first_id, int64 last_id, Snapshot snapshot);

/* Is it the unlogged one, and has it never had a row?  Asking costs less than a descent. */
extern bool message_table_is_unused(Store *store);

/*
 * The first tenant in a span of keys that may have a row that is due in a rank, or TENANT_UNTAGGED.
 * Lowers *first_delayed to the time of each row that it passes over.
 */
extern TenantKey message_find_tenant(Store *store, QueueKey queue, int rank, TenantKey first,
									 TenantKey last, TimestampTz now, TimestampTz *first_delayed);

/* All queues, in order of expiry. */
extern void message_cursor_open_expiring(MessageCursor *cursor, Store *store, TimestampTz first,
										 TimestampTz last);

extern MessageRow *message_cursor_next(MessageCursor *cursor);

/*
 * A whole queue, from the index alone where that will do.  "visit" is given no row for a message
 * that is due after "after" and that every snapshot sees.
 */
typedef void (*MessageVisitor)(void *argument, TimestampTz due, const MessageRow *message);
extern void message_visit_queue(Store *store, QueueKey queue, Position after, Snapshot snapshot,
								MessageVisitor visit, void *argument);

extern void message_cursor_close(MessageCursor *cursor);

#endif
