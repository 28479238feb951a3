/*
 * permission.h
 *	  The rows that grant rights.
 */
#ifndef JMSQ_PERMISSION_H
#define JMSQ_PERMISSION_H

#include "nodes/pg_list.h"

/* The values are stored. */
typedef enum Right
{
	RIGHT_SEND = 1,
	RIGHT_RECEIVE = 2,
	RIGHT_BROWSE = 4,
	RIGHT_MANAGE = 8,
	RIGHT_ALL = 15
} Right;

typedef struct Permission
{
	char *pattern;
	Oid role; /* InvalidOid for PUBLIC; it may have been dropped */
	int rights;
} Permission;

extern List *permission_read_all(void);

/* With "wait" off, does nothing if another transaction is changing the same row. */
extern void permission_change(const char *pattern, Oid role, int added, int removed, bool wait);

#endif
