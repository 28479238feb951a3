/*
 * sending.h
 *	  The arguments that the SQL functions which send have in common.
 */
#ifndef JMSQ_SENDING_H
#define JMSQ_SENDING_H

#include "fmgr.h"

#include "ops/send.h"

/* send_batch has no dedupe_key, so there body_type comes one sooner. */
enum
{
	ARG_DESTINATION,
	ARG_BODY,
	ARG_PRIORITY,
	ARG_TTL_MS,
	ARG_DELAY_MS,
	ARG_PERSISTENT,
	ARG_PROPERTIES,
	ARG_CORRELATION_ID,
	ARG_REPLY_TO,
	ARG_TYPE,
	ARG_GROUP_ID,
	ARG_GROUP_SEQ,
	ARG_DELIVER_AT,
	ARG_DEDUPE_KEY,
	ARG_BODY_TYPE,
	ARG_TOPIC /* of send_returning and send_many */
};

/* Reads all up to the dedupe key, but for the body. */
extern SendRequest sending_read_request(FunctionCallInfo fcinfo, bool publish);

#endif
