/*
 * sequence.c
 *	  Draws message ids from their sequence.
 *
 * nextval() would change what lastval() returns in the sender's transaction, and gives one id at a
 * time.  This follows its protocol on the sequence's page, so the two can be used side by side: WAL
 * records a value some way ahead, and log_cnt says how many more can be had without a new record.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "store/sequence.h"
#include "store/store.h"

#define LOGGED_AHEAD 32

/* The sequence's MAXVALUE. */
#define MAX_ID INT64CONST(9223372036854775800)

static Form_pg_sequence_data
state_on(Page page)
{
	HeapTupleHeader header =
		(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));

	return (Form_pg_sequence_data) ((char *) header + header->t_hoff);
}

static void
log_ahead(Relation sequence, Buffer buffer, int64 last_value)
{
	GenericXLogState *record = GenericXLogStart(sequence);

	*state_on(GenericXLogRegisterBuffer(record, buffer, GENERIC_XLOG_FULL_IMAGE)) =
		(FormData_pg_sequence_data){.last_value = last_value, .log_cnt = 0, .is_called = true};
	GenericXLogFinish(record);
}

int64
sequence_take_ids(int count)
{
	Relation sequence = relation_open(store_id_sequence(), RowExclusiveLock);
	Buffer buffer;
	Form_pg_sequence_data state;
	int64 first;
	int64 spare;

	/* Only a transaction that has an id flushes its WAL at commit. */
	GetTopTransactionId();
	buffer = ReadBuffer(sequence, 0);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	state = state_on(BufferGetPage(buffer));
	if (state->last_value > MAX_ID - count - LOGGED_AHEAD)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("sequence \"jmsq.message_id\" has reached its maximum value"));
	first = state->last_value + state->is_called;
	spare = state->log_cnt - count;

	/* A record from before the last checkpoint would not be replayed. */
	if (spare < 0 || !state->is_called || PageGetLSN(BufferGetPage(buffer)) <= GetRedoRecPtr())
	{
		spare = LOGGED_AHEAD;
		log_ahead(sequence, buffer, first + count - 1 + spare);
	}
	MarkBufferDirty(buffer);
	state->last_value = first + count - 1;
	state->log_cnt = spare;
	UnlockReleaseBuffer(buffer);
	relation_close(sequence, NoLock);
	return first;
}

void
sequence_raise(int64 least, int64 value)
{
	Relation sequence = relation_open(store_id_sequence(), RowExclusiveLock);
	Buffer buffer = ReadBuffer(sequence, 0);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	if (state_on(BufferGetPage(buffer))->last_value < least)
		log_ahead(sequence, buffer, value);
	UnlockReleaseBuffer(buffer);
	relation_close(sequence, NoLock);
}
