/*
 * disk.c
 *	  The function behind what jmsq.health() says of a full disk.
 */
#include "postgres.h"

#include "api/args.h"
#include "api/result.h"
#include "session/connection.h"
#include "shmem/write_failure.h"

SQL_FUNCTION(jmsq_write_failure);

Datum
jmsq_write_failure(PG_FUNCTION_ARGS)
{
	ResultSet result;
	TimestampTz failed_at;
	Oid table;

	connection_begin_read();
	result_begin(&result, fcinfo);
	table = write_failure_read(&failed_at);
	if (OidIsValid(table))
	{
		result_add(&result, ObjectIdGetDatum(table));
		result_add_time(&result, failed_at);
		result_end_row(&result);
	}
	return (Datum) 0;
}
