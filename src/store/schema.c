/*
 * schema.c
 *	  Which tables jmsq has, and what columns the library expects of them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "store/schema.h"

const TableDefinition table_definitions[STORE_COUNT] = {
	[STORE_MESSAGE] = {{"stored_message", "stored_message_unlogged"},
					   "ltllllttiiltltllticbbsssssssjsyllbst"},
	[STORE_DESTINATION] = {{"destination", "destination_unlogged"},
						   "llsclbilflsslllslsbbflsiilsiib"},
	[STORE_CREATOR] = {{"creator", "creator_unlogged"}, "llr"},
	[STORE_ATTACHMENT] = {{NULL, "attachment"}, "lll"},
	[STORE_DEDUPE] = {{"dedupe", "dedupe_unlogged"}, "lllltts"},
	[STORE_PERMISSION] = {{"permission", NULL}, "llsri"},
	[STORE_SCHEDULE] = {{"stored_schedule", NULL}, "llttttrilcssssssjsysi"},
	[STORE_HANDLER] = {{"handler", NULL}, "llsrsssisl"},
	[STORE_HANDLER_ERROR] = {{NULL, "handler_error"}, "llltsb"},
	[STORE_BODY] = {{"stored_body", NULL}, "ltlsy"},
	[STORE_EVENT] = {{"event", "event_unlogged"}, "ltltlttiiiiccbsssssssssjsy"},
	[STORE_TENANT_LIMIT] = {{"tenant_limit", "tenant_limit_unlogged"}, "lllsii"},
	[STORE_RETIRED_VALUE] = {{"retired_value", "retired_value_unlogged"}, "llllt"},
};

bool
schema_awaits_restore(const char *name)
{
	return strcmp(name, table_definitions[STORE_SCHEDULE].names[false]) == 0 ||
		   strcmp(name, table_definitions[STORE_HANDLER].names[false]) == 0 ||
		   strcmp(name, table_definitions[STORE_RETIRED_VALUE].names[false]) == 0;
}

Oid
schema_column_type(char letter)
{
	static const Oid types[] = {
		['b'] = BOOLOID,		['c'] = CHAROID,  ['f'] = FLOAT8OID,  ['i'] = INT4OID,
		['j'] = JSONBOID,		['l'] = INT8OID,  ['r'] = REGROLEOID, ['s'] = TEXTOID,
		['t'] = TIMESTAMPTZOID, ['y'] = BYTEAOID,
	};

	return types[(int) letter];
}
