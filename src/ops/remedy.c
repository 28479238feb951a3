/*
 * remedy.c
 *	  Writes the SQL that removes an obstacle.
 *
 * It is pasted by somebody in a hurry, so no remedy deletes a message.
 */
#include "postgres.h"

#include "access/subtrans.h"
#include "storage/procarray.h"
#include "utils/builtins.h"

#include "ops/remedy.h"
#include "tables/tenant_limit.h"

/*
 * The transaction is named, and not its process, which may do other work by the time this runs.  A
 * prepared one has no process, and only its coordinator knows whether it should commit.
 */
static char *
end_transaction(TransactionId xid)
{
	TransactionId top = SubTransGetTopmostTransaction(xid);

	if (BackendXidGetPid(top) == 0)
		return psprintf("SELECT format('ROLLBACK PREPARED %%L', gid) AS to_undo, "
						"format('COMMIT PREPARED %%L', gid) AS to_keep "
						"FROM pg_prepared_xacts WHERE transaction = '%u';",
						top);
	return psprintf(
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_xid = '%u';", top);
}

static const char *
quote_tenant(const MessageRow *row)
{
	Message message;

	message_read(row, &message);
	return message.tenant == NULL ? "NULL" : quote_literal_cstr(text_to_cstring(message.tenant));
}

static const char *
quote_limit(int32 value)
{
	return value == LIMIT_OF_QUEUE ? "NULL" : psprintf("%d", value);
}

/* Doubles it.  A tenant's other limit is repeated, since leaving it out would reset it. */
static char *
raise_limit(const Destination *queue, const char *name, const MessageRow *row,
			const Limited *limited)
{
	int32 doubled = (int32) Min(2 * (int64) limited->value, PG_INT32_MAX);
	TenantLimit own;

	if (!limit_is_tenants(limited->kind))
		return psprintf("SELECT jmsq.configure(%s, %s => %d);", name,
						limited->kind == LIMIT_RATE ? "rate" : "max_in_flight", doubled);
	own = tenant_limit_read(queue, Max(row->tenant_key, TENANT_NONE));
	if (limited->kind == LIMIT_TENANT_RATE)
		own.rate = doubled;
	else
		own.max_in_flight = doubled;
	return psprintf("SELECT jmsq.configure_tenant(%s, %s, max_in_flight => %s, rate => %s);", name,
					quote_tenant(row), quote_limit(own.max_in_flight), quote_limit(own.rate));
}

char *
remedy_for(const Destination *queue, const MessageRow *row, const Verdict *verdict, bool is_for_one)
{
	const char *name = quote_literal_cstr(queue->name);
	long long id = row->position.id;
	const char *selector = is_for_one ? psprintf(", $$JMSMessageID = 'ID:%lld'$$", id) : "";

	switch (verdict->obstacle)
	{
		case OBSTACLE_HOLDER:
			return TransactionIdIsValid(row->row->locker)
					   ? end_transaction(row->row->locker)
					   : psprintf("SELECT jmsq.reclaim(%s%s);", name, selector);
		case OBSTACLE_RETRY:
			return verdict->until == TIME_NEVER
					   ? pstrdup("SELECT jmsq.maintain();")
					   : psprintf("SELECT jmsq.retry_now(%s%s);", name, selector);
		case OBSTACLE_DELAY:
			/* Its sender asked for the wait, so this ends only one. */
			return psprintf("SELECT jmsq.reschedule(%s, %lld, delay_ms => 0);", name, id);
		case OBSTACLE_PAUSED:
			return queue->paused
					   ? psprintf("SELECT jmsq.resume(%s);", name)
					   : psprintf("SELECT jmsq.resume_tenant(%s, %s);", name, quote_tenant(row));
		case OBSTACLE_LIMIT:
			return raise_limit(queue, name, row, &verdict->limited);
		case OBSTACLE_GROUP:
			return psprintf("SELECT * FROM jmsq.explain(%s, %lld);", name,
							(long long) obstacle_group_cause(verdict));
		case OBSTACLE_NONE:
			break;
	}
	return psprintf("SELECT * FROM jmsq.browse(%s, max_messages => 10);", name);
}
