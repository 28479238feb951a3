/*
 * admin.h
 *	  Configures, pauses and drops destinations, and grants rights on them.
 */
#ifndef JMSQ_ADMIN_H
#define JMSQ_ADMIN_H

#include "store/destination.h"

#define SETTING_KEPT (-1)

/* A setting that is SETTING_KEPT, or a name that is NULL, stays.  "" restores a name's default. */
typedef struct Configuration
{
	int32 max_deliveries;
	int64 redelivery_delay_ms;
	double redelivery_multiplier;
	int64 max_redelivery_delay_ms;
	char *dead_letter_queue;
	char *expiry_queue;
	int64 default_ttl_ms;
	int64 max_length;
	int64 dedupe_window_ms;
} Configuration;

extern void admin_configure(const char *name, const Configuration *changes);
extern void admin_set_paused(const char *name, bool paused);
extern bool admin_drop(const char *name, bool force);
extern void admin_change_rights(const char *pattern, const char *role, int added, int removed);

#endif
