/*
 * call.h
 *	  Calls a handler's function, within a time limit, and lets nothing of the call linger.
 */
#ifndef JMSQ_CALL_H
#define JMSQ_CALL_H

#include <signal.h>

/* The worker sends this to a runner whose call is past its deadline. */
#define SIGNAL_TIME_IS_UP SIGUSR2

typedef struct Call
{
	Oid function;
	Datum message;
	int64 timeout_ms;
	const char *limit;	 /* what the time-out is called */
	int64 deadline;		 /* on the monotonic clock */
	void (*check)(void); /* comes last, and can make the call fail */
} Call;

extern void call_initialize(void);

/* In a subtransaction.  If that is rolled back, gives the error. */
extern ErrorData *call_handler(Call *call);

/* Once the transaction has ended, removes what a call has left in the session. */
extern void call_clear_session(void);

#endif
