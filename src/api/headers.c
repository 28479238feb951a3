/*
 * headers.c
 *	  Unpacks and checks the arguments that become a message's headers and properties.
 */
#include "postgres.h"

#include "api/args.h"
#include "api/headers.h"
#include "base/compat.h"
#include "message/properties.h"

int
headers_arg_rank(FunctionCallInfo fcinfo, int number, int otherwise)
{
	int32 priority;

	if (PG_ARGISNULL(number))
		return otherwise;
	priority = PG_GETARG_INT32(number);
	if (priority < 0 || priority > MAX_PRIORITY)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("priority %d is out of range", priority),
				errhint("Use 0 (lowest) to 9 (highest)."));
	return MAX_PRIORITY - priority;
}

struct varlena *
headers_arg_properties(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL
								: (struct varlena *) properties_accept(PG_GETARG_JSONB_P(number));
}

/* An empty key is mostly a missing one, and would make all such messages one group or one. */
text *
headers_arg_key(FunctionCallInfo fcinfo, int number, const char *name)
{
	text *key = arg_text(fcinfo, number, name, MAX_HEADER_BYTES);

	if (key != NULL && VARSIZE_ANY_EXHDR(key) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s is empty", name),
				errhint("Use NULL for none."));
	return key;
}

Oid
headers_body_type(FunctionCallInfo fcinfo, int number)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, number);

	if (!OidIsValid(type))
		elog(ERROR, "could not determine the type of the body");
	return type;
}
