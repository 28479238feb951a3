/*
 * grant.h
 *	  Grants and revokes rights.
 */
#ifndef JMSQ_GRANT_H
#define JMSQ_GRANT_H

extern void grant_give(const char *pattern, const char *role, int rights);
extern void grant_take_back(const char *pattern, const char *role, int rights);

#endif
