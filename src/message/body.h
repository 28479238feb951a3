/*
 * body.h
 *	  Turns an SQL value of any type into a message's body.
 */
#ifndef JMSQ_BODY_H
#define JMSQ_BODY_H

#include "fmgr.h"

#include "tables/message.h"

/* How to convert the values of one SQL type. */
typedef struct BodyConverter
{
	Oid type;
	bool is_row;
	bool is_array;
	Oid output_function;
	BodyType body_type;
	bool was_requested;
} BodyConverter;

/* "requested" is the body_type argument, or NULL. */
extern void body_prepare(BodyConverter *converter, Oid type, const char *requested);

/* Sets the message's body, bytes and body type.  They may point to the value itself. */
extern void body_convert(const BodyConverter *converter, NullableDatum value, Message *message);

/* The same for a stored message.  A map, stream or binary object stays one if the value fits. */
extern void body_replace(const BodyConverter *converter, NullableDatum value, Message *message);

extern const char *body_type_name(BodyType type);

#endif
