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

/* 0 if the message lacks the property, or the queue names none. */
extern int64 tags_last_value_key(const Destination *queue, const Message *message);

/* The id under which a message was first sent, before any replay. */
extern int64 tags_first_id(const Message *message);

#endif
