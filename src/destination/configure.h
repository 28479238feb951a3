/*
 * configure.h
 *	  Changes a destination's settings, and pauses it.
 */
#ifndef JMSQ_CONFIGURE_H
#define JMSQ_CONFIGURE_H

#include "tables/setting.h"
#include "tables/tenant_limit.h"

/* Only the settings that are given count in "values". */
typedef struct Configuration
{
	bool is_given[SETTING_COUNT];
	Destination values;
} Configuration;

/* Gives the destination as it is afterwards. */
extern Destination *configure_destination(const char *name, const Configuration *configuration);

/* The name is NULL for the tenant that has none.  These give false if it was so already. */
extern bool configure_tenant(const char *name, text *tenant, int32 max_in_flight, int32 rate);
extern bool configure_tenant_paused(const char *name, text *tenant, bool paused);

extern void configure_paused(const char *name, bool paused);

#endif
