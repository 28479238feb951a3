/*
 * headers.h
 *	  Unpacks and checks the arguments that become a message's headers and properties.
 */
#ifndef JMSQ_HEADERS_H
#define JMSQ_HEADERS_H

#include "fmgr.h"

#define MAX_HEADER_BYTES 1024

/* A priority, as a rank. */
extern int headers_arg_rank(FunctionCallInfo fcinfo, int number, int otherwise);

/* These give NULL for NULL. */
extern struct varlena *headers_arg_properties(FunctionCallInfo fcinfo, int number);
extern text *headers_arg_key(FunctionCallInfo fcinfo, int number, const char *name);

extern Oid headers_body_type(FunctionCallInfo fcinfo, int number);

#endif
