/*
 * sink.h
 *	  How receive and browse hand their messages to the caller.
 */
#ifndef JMSQ_SINK_H
#define JMSQ_SINK_H

#include "base/receipt.h"
#include "queue/state.h"

/* Nothing in it outlasts the call that it is passed to. */
typedef struct Output
{
	const Destination *queue;
	Message message;
	MessageState state;
	const Receipt *receipt; /* or NULL */
	int64 consumer_txid;	/* 0 for a message that is only browsed */
} Output;

typedef struct Sink
{
	void (*put)(struct Sink *sink, const Output *output);
} Sink;

#endif
