/*
 * permission.h
 *	  The rows that grant rights.
 */
#ifndef JMSQ_PERMISSION_H
#define JMSQ_PERMISSION_H

#include "nodes/pg_list.h"

#include "store/stored_role.h"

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
	StoredRole role; /* it may be PUBLIC, missing or dropped */
	int rights;
	TransactionId changer; /* another transaction that is deleting the row */
} Permission;

extern List *permission_read_all(void);

/*
 * Gives whether anything changed.  With "wait" off, does nothing if another transaction is changing
 * the same row.
 */
extern bool permission_change(const char *pattern, const StoredRole *role, int added, int removed,
							  bool wait);

#endif
