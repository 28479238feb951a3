/*
 * tenant_turns.h
 *	  Goes round the tenants of a queue, skipping those that are known to have nothing to deliver.
 */
#ifndef JMSQ_TENANT_TURNS_H
#define JMSQ_TENANT_TURNS_H

#include "queue/scan.h"

typedef enum TurnOutcome
{
	TURN_PASSED, /* the tenant has nothing to deliver, until the blocker clears */
	TURN_SERVED,
	TURN_STOPPED /* the round ends here, and it is still this tenant's turn */
} TurnOutcome;

typedef TurnOutcome (*TurnOffer)(void *argument, int rank, TenantKey tenant, Blocker *blocker);

typedef struct TenantTurns TenantTurns;

/* The options are those of the receive. */
extern TenantTurns *tenant_turns_begin(TablePair *tables, const Destination *queue,
									   const ScanOptions *options);

/* Offers the turn to one tenant after another, by rank, until one does not pass. */
extern TurnOutcome tenant_turns_next(TenantTurns *turns, TurnOffer offer, void *argument);

/* Gives the first time at which a tenant that was skipped may have something. */
extern TimestampTz tenant_turns_end(TenantTurns *turns);

#endif
