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

/* Once the request has its times. */
extern void send_mistake_check_expiry(const SendRequest *request);

#endif
