/*
 * membership.h
 *	  Who a subscription or temporary destination belongs to: a role, and some connections.
 */
#ifndef JMSQ_MEMBERSHIP_H
#define JMSQ_MEMBERSHIP_H

#include "utils/snapshot.h"

#include "tables/destination.h"

/* All but a read with a snapshot need the key's brief lock. */
extern void membership_read(Destination *destination, Snapshot snapshot);
extern void membership_write(const Destination *destination); /* its creator and reach */
extern void membership_set_creator(Destination *destination, Oid role);
extern void membership_attach(const Destination *destination, int64 connection);
extern void membership_detach(QueueKey key, int64 connection);
extern void membership_delete(const Destination *destination);

typedef struct Attachment
{
	QueueKey key;
	int64 connection;
} Attachment;

extern List *membership_read_attachments(void);

#endif
