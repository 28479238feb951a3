/*
 * foreign_header.h
 *	  Other brokers' headers among a message's properties.
 */
#ifndef JMSQ_FOREIGN_HEADER_H
#define JMSQ_FOREIGN_HEADER_H

#include "utils/jsonb.h"

#include "ops/send.h"

/*
 * Makes the request do what its headers ask for, or raises 22023.  "queues" are the Destinations
 * that the message goes to.
 */
extern void foreign_header_apply(SendRequest *request, List *queues);

/* Raises 22023 unless the request can be made again and again, as a schedule does. */
extern void foreign_header_check_schedule(SendRequest request, List *queues);

extern bool foreign_header_is_known(const char *name);

/* The properties need not have been checked. */
extern bool foreign_header_has_dedupe_key(Jsonb *properties);

/* For a call that cannot act on them: raises 22023 for one that "earlier" does not have. */
extern void foreign_header_refuse_new(struct varlena *properties, struct varlena *earlier);

#endif
