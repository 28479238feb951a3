/*
 * send_slip.h
 *	  Slips in a send: other brokers' headers among the properties, and a life that ends too soon.
 */
#ifndef JMSQ_SEND_SLIP_H
#define JMSQ_SEND_SLIP_H

#include "ops/send.h"

/* "queues" are the Destinations that the message goes to. */
extern void send_slip_check_properties(const SendRequest *request, List *queues);

extern void send_slip_warn_of_expiry(const SendRequest *request);

static inline void
send_slip_check_expiry(const SendRequest *request, const Message *message, TimestampTz expires_at)
{
	if (unlikely(expires_at <= message->deliver_at) && expires_at != TIME_NEVER)
		send_slip_warn_of_expiry(request);
}

#endif
