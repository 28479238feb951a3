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

/* The name is NULL for the tenant that has none.  Gives false if its limits were so already. */
extern bool configure_tenant(const char *name, text *tenant, TenantLimit limit);

extern void configure_paused(const char *name, bool paused);

#endif
