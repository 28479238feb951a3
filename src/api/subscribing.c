/*
 * subscribing.c
 *	  The SQL functions for subscriptions and temporary destinations.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/args.h"
#include "destination/create.h"
#include "destination/subscription.h"
#include "ops/replay.h"
#include "session/connection.h"

SQL_FUNCTION(jmsq_subscribe);
SQL_FUNCTION(jmsq_set_selector);
SQL_FUNCTION(jmsq_detach);
SQL_FUNCTION(jmsq_unsubscribe);
SQL_FUNCTION(jmsq_create_temporary_queue);
SQL_FUNCTION(jmsq_create_temporary_topic);

Datum
jmsq_subscribe(PG_FUNCTION_ARGS)
{
	bool has_name = !PG_ARGISNULL(1);
	SubscribeRequest request;
	bool is_new;
	char *name;

	connection_begin_write("jmsq.subscribe()");
	request.topic = arg_pattern(fcinfo, 0, "topic");
	request.name = has_name ? arg_name(fcinfo, 1, "name") : NULL;
	request.durable = arg_bool(fcinfo, 2, has_name);
	request.no_local = arg_bool(fcinfo, 5, false);
	request.shared = arg_bool(fcinfo, 3, has_name && !request.no_local);
	request.selector = arg_selector(fcinfo, 4);
	request.replace = arg_bool(fcinfo, 6, false);
	name = subscription_subscribe(&request, &is_new);
	if (is_new && !PG_ARGISNULL(7))
		replay_backlog(name, PG_GETARG_TIMESTAMPTZ(7));
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

Datum
jmsq_set_selector(PG_FUNCTION_ARGS)
{
	const char *name = arg_begin_managing(fcinfo, "jmsq.set_selector()", "subscription");

	PG_RETURN_BOOL(subscription_set_selector(name, arg_selector(fcinfo, 1)));
}

Datum
jmsq_detach(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.detach()");
	subscription_detach(arg_name(fcinfo, 0, "name"));
	PG_RETURN_VOID();
}

Datum
jmsq_unsubscribe(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.unsubscribe()");
	subscription_unsubscribe(arg_name(fcinfo, 0, "name"));
	PG_RETURN_VOID();
}

Datum
jmsq_create_temporary_queue(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.create_temporary_queue()");
	PG_RETURN_TEXT_P(cstring_to_text(create_temporary(KIND_QUEUE)));
}

Datum
jmsq_create_temporary_topic(PG_FUNCTION_ARGS)
{
	connection_begin_write("jmsq.create_temporary_topic()");
	PG_RETURN_TEXT_P(cstring_to_text(create_temporary(KIND_TOPIC)));
}
