/*
 * finish.h
 *	  Finishes a closed barrier that has no pending member, and sends its follow-up.
 */
#ifndef JMSQ_FINISH_H
#define JMSQ_FINISH_H

#include "tables/tally.h"

/*
 * Gives whether it did.  If the follow-up cannot be sent, this raises no error, but notes it on the
 * barrier.  It waits for no transaction, and needs an active snapshot.
 */
extern bool finish_try(const char *name, BarrierId id);

#endif
