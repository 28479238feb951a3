/*
 * attempts.h
 *	  Takes deliveries off their messages' counts, when a failure is the server's.
 */
#ifndef JMSQ_ATTEMPTS_H
#define JMSQ_ATTEMPTS_H

#include "tables/message.h"

/* Deliveries whose rows this transaction has locked or deleted. */
typedef struct Attempts
{
	MemoryContext context;
	struct Attempt *items;
	int count;
} Attempts;

extern void attempts_add(Attempts *attempts, const MessageRow *message);

/* These write each row's count with its delivery, or without, whatever the row has now. */
extern void attempts_spend(const Attempts *attempts, TablePair *tables, DeliveryWriter *writer);
extern void attempts_refund(const Attempts *attempts);

#endif
