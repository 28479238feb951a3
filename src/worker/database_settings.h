/*
 * database_settings.h
 *	  Lets ALTER DATABASE ... SET reach a worker that is running.
 */
#ifndef JMSQ_DATABASE_SETTINGS_H
#define JMSQ_DATABASE_SETTINGS_H

/* Applies the database's values of the settings for jobs.  Call it in a transaction. */
extern void database_settings_reload(void);

/* Has one been reset?  Only a new process can find out what its value is then. */
extern bool database_settings_need_restart(void);

/* Has ALTER DATABASE set jmsq.run_jobs to on, in so many words? */
extern bool database_settings_ask_for_jobs(void);

/* Differs once a setting has changed that applies here to the role, or with InvalidOid to any. */
extern int64 database_settings_version(Oid role);

#endif
