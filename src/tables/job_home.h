/*
 * job_home.h
 *	  In which database each schedule or handler was asked for.
 */
#ifndef JMSQ_JOB_HOME_H
#define JMSQ_JOB_HOME_H

/* All take the key of the job's own row. */

/* Was it asked for only in a database that this one is a copy of? */
extern bool job_home_is_elsewhere(int64 key);

/* Notes that it is asked for here.  False if that was noted already. */
extern bool job_home_claim(int64 key);

extern void job_home_forget(int64 key);

#endif
