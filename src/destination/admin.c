/*
 * admin.c
 *	  Drops destinations.
 */
#include "postgres.h"

#include "base/errors.h"
#include "base/name.h"
#include "destination/admin.h"
#include "destination/cache.h"
#include "destination/removal.h"
#include "destination/resolve.h"
#include "session/rights.h"

/* Those with a pattern stay, since they are not this topic's alone. */
static void
drop_subscriptions(const Destination *topic, bool force)
{
	int count;
	QueueKey *keys = cache_subscribers(topic, &count);

	for (int i = 0; i < count; i++)
	{
		Destination *subscription = resolve_key(keys[i]);

		if (subscription == NULL || subscription->kind != KIND_SUBSCRIPTION ||
			strcmp(subscription->topic, topic->name) != 0)
			continue;
		if (!force)
			ereport(ERROR, errcode(ERRCODE_JMSQ_ILLEGAL_STATE),
					errmsg("topic \"%s\" has subscriptions", topic->name),
					errhint("Unsubscribe them first, or use force => true to drop them too."));
		if (!name_is_generated(subscription->name))
			rights_require(subscription->name, RIGHT_MANAGE);
		removal_remove(keys[i], REMOVE_ALWAYS);
	}
}

bool
admin_drop(const char *name, bool force)
{
	Destination *destination;

	if (!name_is_generated(name))
		rights_require(name, RIGHT_MANAGE);
	if (resolve_name(name) == NULL)
		return false;

	destination = resolve_with_right(name, RIGHT_MANAGE);
	if (destination == NULL ||
		!removal_remove(destination->id.key, force ? REMOVE_ALWAYS : REMOVE_IF_EMPTY))
		return false;
	if (destination->kind == KIND_TOPIC)
		drop_subscriptions(destination, force);
	return true;
}
