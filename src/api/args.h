/*
 * args.h
 *	  Unpacks and checks the arguments of SQL functions.
 */
#ifndef JMSQ_ARGS_H
#define JMSQ_ARGS_H

#include "fmgr.h"
#include "utils/array.h"

#include "base/receipt.h"
#include "message/filter.h"
#include "tables/destination.h"

#define MAX_HEADER_BYTES 1024

/* On 15, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define SQL_FUNCTION(name)                                                                         \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

/* Each takes the argument's number and, for errors, its name.  NULL gives "otherwise". */
extern void arg_require(FunctionCallInfo fcinfo, int number, const char *name);
extern bool arg_bool(FunctionCallInfo fcinfo, int number, bool otherwise);
extern int32 arg_int32(FunctionCallInfo fcinfo, int number, const char *name, int32 least,
					   int32 otherwise);
extern int64 arg_int64(FunctionCallInfo fcinfo, int number, const char *name, int64 least,
					   int64 otherwise);

/* A max_messages for which NULL means no limit. */
extern int64 arg_limit(FunctionCallInfo fcinfo, int number);

/* Milliseconds that can be added to the present time. */
extern int64 arg_duration(FunctionCallInfo fcinfo, int number, const char *name, int64 least,
						  int64 otherwise);
extern int64 arg_timeout(FunctionCallInfo fcinfo, int number, int64 otherwise);

/* It excludes the argument delay_ms. */
extern TimestampTz arg_deliver_at(FunctionCallInfo fcinfo, int number, int delay_number,
								  TimestampTz otherwise);

/* The rank of a priority. */
extern int arg_rank(FunctionCallInfo fcinfo, int number, int otherwise);

/* NULL if there are none. */
extern struct varlena *arg_properties(FunctionCallInfo fcinfo, int number);

/* The SQL type of a body. */
extern Oid arg_type(FunctionCallInfo fcinfo, int number);

/* These give NULL for NULL, and raise 54000 past "limit" bytes. */
extern text *arg_text(FunctionCallInfo fcinfo, int number, const char *name, int limit);
extern char *arg_string(FunctionCallInfo fcinfo, int number, const char *name, int limit);
extern text *arg_key(FunctionCallInfo fcinfo, int number, const char *name);
extern char *arg_selector(FunctionCallInfo fcinfo, int number);

/* The same, without the white space around it. */
extern char *arg_keyword(FunctionCallInfo fcinfo, int number, const char *name);

/* These are required. */
extern char *arg_required_string(FunctionCallInfo fcinfo, int number, const char *name);
extern char *arg_name(FunctionCallInfo fcinfo, int number, const char *name);
extern char *arg_pattern(FunctionCallInfo fcinfo, int number, const char *name);
extern const Filter *arg_bulk_filter(FunctionCallInfo fcinfo, int number);
extern Receipt arg_receipt(Datum value);
extern _Noreturn void arg_fail_null_receipt(void);

/* Starts a call that manages the destination in its first argument, and gives that name. */
extern char *arg_begin_managing(FunctionCallInfo fcinfo, const char *function, const char *name);

/* Starts a call that reports on the destination in its first argument.  NULL if it is hidden. */
extern const Destination *arg_begin_monitoring(FunctionCallInfo fcinfo);

/* An array that is required, and has no NULL. */
extern ArrayType *arg_array(FunctionCallInfo fcinfo, int number, const char *name);

/* The elements of a text array, of which none may be NULL. */
extern Datum *arg_text_array(FunctionCallInfo fcinfo, int number, const char *name, int *count);

#endif
