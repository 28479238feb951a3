/*
 * role_types.c
 *	  Input and output of the types jmsq.stored_role and jmsq.sender.
 *
 * Both have one text, which is also their binary form, since an id means nothing on another server.
 * pg_dump and a restore call these, so they work on any version of the schema.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "api/args.h"
#include "store/stored_role.h"

SQL_FUNCTION(jmsq_stored_role_in);
SQL_FUNCTION(jmsq_stored_role_out);
SQL_FUNCTION(jmsq_stored_role_receive);
SQL_FUNCTION(jmsq_stored_role_send);
SQL_FUNCTION(jmsq_sender_in);
SQL_FUNCTION(jmsq_sender_out);
SQL_FUNCTION(jmsq_sender_receive);
SQL_FUNCTION(jmsq_sender_send);

static StoredRole *
parse(const char *text)
{
	StoredRole *role = palloc(sizeof(StoredRole));

	*role = stored_role_parse(text);
	return role;
}

static StoredRole *
parse_binary(StringInfo buffer)
{
	int length;

	return parse(pq_getmsgtext(buffer, buffer->len - buffer->cursor, &length));
}

static bytea *
print_binary(const StoredRole *role)
{
	const char *text = stored_role_print(role);
	StringInfoData buffer;

	pq_begintypsend(&buffer);
	pq_sendtext(&buffer, text, (int) strlen(text));
	return pq_endtypsend(&buffer);
}

Datum
jmsq_stored_role_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(parse(PG_GETARG_CSTRING(0)));
}

Datum
jmsq_stored_role_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(stored_role_print((StoredRole *) PG_GETARG_POINTER(0)));
}

Datum
jmsq_stored_role_receive(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(parse_binary((StringInfo) PG_GETARG_POINTER(0)));
}

Datum
jmsq_stored_role_send(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(print_binary((StoredRole *) PG_GETARG_POINTER(0)));
}

Datum
jmsq_sender_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(parse(PG_GETARG_CSTRING(0))->id);
}

Datum
jmsq_sender_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(stored_role_print(&(StoredRole){PG_GETARG_OID(0)}));
}

Datum
jmsq_sender_receive(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(parse_binary((StringInfo) PG_GETARG_POINTER(0))->id);
}

Datum
jmsq_sender_send(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(print_binary(&(StoredRole){PG_GETARG_OID(0)}));
}
