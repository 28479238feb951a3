/*
 * edit.h
 *	  Cancels, reschedules or amends one waiting message.
 */
#ifndef JMSQ_EDIT_H
#define JMSQ_EDIT_H

#include "message/body.h"

#define RANK_KEPT (-1)
#define TIME_KEPT TIME_NEVER

/* A body that is NULL stays, and so do the properties unless they are given. */
typedef struct Amendment
{
	BodyConverter converter;
	NullableDatum body;
	bool has_properties;
	struct varlena *properties;
} Amendment;

/* Each gives false if no copy of the message was waiting. */
extern bool edit_cancel(const char *name, int64 id);
extern bool edit_reschedule(const char *name, int64 id, TimestampTz deliver_at, int rank);
extern bool edit_amend(const char *name, int64 id, const Amendment *amendment);

#endif
