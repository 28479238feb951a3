/*
 * pending.h
 *	  The holds, extensions and releases that this transaction will write just before it commits.
 */
#ifndef JMSQ_PENDING_H
#define JMSQ_PENDING_H

#include "tables/message.h"

/* This transaction has the row locked. */
extern void pending_set(const MessageRow *message, const Delivery *delivery);

/* Replaces the message's delivery state with what this transaction will make it, if anything. */
extern void pending_apply(MessageRow *message);

/* Rules PREPARE out even if nothing is to be written. */
extern void pending_forbid_prepare(void);

extern void pending_write(void);
extern void pending_check_prepare(void);

/* These cannot fail. */
extern void pending_roll_back(SubTransactionId subtransaction);
extern void pending_clear(void);

#endif
