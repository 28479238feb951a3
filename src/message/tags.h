/*
 * tags.h
 *	  The keys by which a queue indexes a message, from the properties that its settings name.
 */
#ifndef JMSQ_TAGS_H
#define JMSQ_TAGS_H

#include "tables/destination.h"
#include "tables/message.h"

/* The name can be NULL. */
extern TenantKey tags_tenant_key(const Destination *queue, text *tenant);

extern void tags_set_tenant(const Destination *queue, Message *message);
extern void tags_set_last_value(const Destination *queue, Message *message);

/* Equal keys could be a collision, so this compares the values. */
extern bool tags_have_same_last_value(const Destination *queue, const Message *a, const Message *b);

#endif
