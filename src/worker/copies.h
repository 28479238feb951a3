/*
 * copies.h
 *	  Holds back the jobs that a database has from its template, until somebody asks for them.
 */
#ifndef JMSQ_COPIES_H
#define JMSQ_COPIES_H

/* Takes the key of a schedule or a handler. */
extern bool copies_hold_back(int64 key);

extern bool copies_hold_back_any(void);

#endif
