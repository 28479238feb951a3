/*
 * admin.h
 *	  Drops destinations, and grants rights on them.
 */
#ifndef JMSQ_ADMIN_H
#define JMSQ_ADMIN_H

#include "tables/destination.h"

extern bool admin_drop(const char *name, bool force);
extern void admin_change_rights(const char *pattern, const char *role, int added, int removed);

#endif
