/*
 * send_mistake.h
 * Likely mistakes in a send: other brokers' headers among the properties, and a life that ends too
 * soon.
 */
#ifndef JMSQ_SEND_MISTAKE_H
#define JMSQ_SEND_MISTAKE_H

#include "ops/send.h"

/* "queues" are the Destinations that the message goes to. */
extern void send_mistake_check_properties(const SendRequest *request, List *queues);

extern void send_mistake_warn_of_expiry(const SendRequest *request);

static inline void
send_mistake_check_expiry(const SendRequest *request, const Message *message,
						  TimestampTz expires_at)
{
	if (unlikely(expires_at <= message->deliver_at) && expires_at != TIME_NEVER)
		send_mistake_warn_of_expiry(request);
}

#endif
