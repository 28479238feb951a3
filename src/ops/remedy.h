/*
 * remedy.h
 *	  Writes the SQL that removes an obstacle.
 */
#ifndef JMSQ_REMEDY_H
#define JMSQ_REMEDY_H

#include "ops/obstacle.h"

/* One statement, for all the messages that share this one's obstacle unless "is_for_one". */
extern char *remedy_for(const Destination *queue, const MessageRow *row, const Verdict *verdict,
						bool is_for_one);

#endif
