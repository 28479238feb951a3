/*
 * admin.h
 *	  Drops destinations.
 */
#ifndef JMSQ_ADMIN_H
#define JMSQ_ADMIN_H

extern bool admin_drop(const char *name, bool force);

#endif
