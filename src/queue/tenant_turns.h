/*
 * tenant_turns.h
 *	  Goes round the tenants of a queue, skipping those that are known to have nothing to deliver.
 */
#ifndef JMSQ_TENANT_TURNS_H
#define JMSQ_TENANT_TURNS_H

#include "queue/scan.h"

typedef enum TurnOutcome
{
	TURN_PASSED, /* the tenant has nothing to deliver, and "left" says until when */
	TURN_SERVED,

	/* These end the round.  After the second it is still this tenant's turn. */
	TURN_SERVED_LAST,
	TURN_STOPPED
} TurnOutcome;

typedef TurnOutcome (*TurnOffer)(void *argument, int rank, TenantKey tenant, ScanResult *left);

/*
 * Offers the turn to one tenant after another, by rank, until one ends the round or all pass.
 * Gives the last outcome.  The options are those of the receive.
 */
extern TurnOutcome tenant_turns_serve(TablePair *tables, const Destination *queue,
									  const ScanOptions *options, TurnOffer offer, void *argument);

#endif
