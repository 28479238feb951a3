/*
 * runner.h
 *	  The background process that runs one handler, as its owner.
 */
#ifndef JMSQ_RUNNER_H
#define JMSQ_RUNNER_H

#include "postmaster/bgworker.h"

#include "tables/handler.h"
#include "worker/attempt.h"

/* For the worker.  The handle is in TopMemoryContext, or NULL if the server has no slot. */
extern BackgroundWorkerHandle *runner_start(const Handler *handler, RunnerTicket ticket);

extern void runner_main(MessageBuilder build);

#endif
