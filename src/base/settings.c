/*
 * settings.c
 *	  The jmsq.* configuration parameters.
 */
#include "postgres.h"

#include <limits.h>
#include <math.h>

#include "access/parallel.h"
#include "utils/guc.h"

#include "base/keyword.h"
#include "base/position.h"
#include "base/settings.h"

#define MEGABYTE (1024 * 1024)
#define MAX_DURATION_MS 8e15
#define UNKNOWN_MODE (-1)
#define HINT_MODES "Use auto, transacted, client or dups_ok."

Settings settings = {
	.default_ack_mode = ACK_AUTO,
	.default_priority = 4,
	.default_persistent = true,
	.auto_create = true,
	.max_message_size = 256 * MEGABYTE,
	.max_unacknowledged = 100000,
	.max_tracked_queues = 16384,
	.health_threshold_ms = 5 * 60 * 1000,
	.use_hints = true,
	.max_handler_workers = 4,
	.run_jobs = true,
};

static const struct config_enum_entry ack_modes[] = {{"auto", ACK_AUTO, false},
													 {"transacted", ACK_TRANSACTED, false},
													 {"dups_ok", ACK_DUPS_OK, false},
													 {"client", ACK_CLIENT, false},
													 {"auto_acknowledge", ACK_AUTO, true},
													 {"session_transacted", ACK_TRANSACTED, true},
													 {"dups_ok_acknowledge", ACK_DUPS_OK, true},
													 {"client_acknowledge", ACK_CLIENT, true},
													 {NULL, 0, false}};

/*
 * A string, and no enum, so that it can hold a mode that is not known.  The server takes any value
 * for a parameter until its library is loaded.  If the value were refused then, the server would
 * put the default in its place, and a consumer that had asked for "clint" would run in auto mode.
 * So a value that nobody can be asked to correct is kept, and fails each receive that relies on it.
 */
static char *default_ack_mode_text;
static bool is_loading = false;

/* A string, because the server's integer parameters would stop at 24 days. */
static char *default_ttl_text;

static int
find_ack_mode(const char *keyword)
{
	for (const struct config_enum_entry *mode = ack_modes; mode->name != NULL; mode++)
		if (keyword_matches(keyword, mode->name))
			return mode->val;
	return UNKNOWN_MODE;
}

static bool
check_default_ack_mode(char **value, void **extra, GucSource source)
{
	bool is_stored = source >= PGC_S_GLOBAL && source <= PGC_S_DATABASE_USER; /* by ALTER ... SET */

	if (find_ack_mode(*value) != UNKNOWN_MODE || is_loading || is_stored ||
		InitializingParallelWorker)
		return true;
	GUC_check_errhint(HINT_MODES);
	return false;
}

static void
assign_default_ack_mode(const char *value, void *extra)
{
	settings.default_ack_mode = find_ack_mode(value);
}

/* ack_modes starts with the short names, in the order of AckMode. */
static const char *
show_default_ack_mode(void)
{
	return settings.default_ack_mode == UNKNOWN_MODE ? default_ack_mode_text
													 : ack_modes[settings.default_ack_mode].name;
}

/* With the server's units, as in '30d'.  Gives -1 for anything else. */
static int64
parse_duration(const char *value)
{
	double ms;

	if (!parse_real(value, &ms, GUC_UNIT_MS, NULL) || ms < 0 || ms > MAX_DURATION_MS)
		return -1;
	return (int64) ceil(ms);
}

static bool
check_default_ttl(char **value, void **extra, GucSource source)
{
	if (parse_duration(*value) >= 0)
		return true;
	GUC_check_errhint("Use milliseconds, a number with one of the units ms, s, min, h and d, or 0 "
					  "for the destination's default.");
	return false;
}

static void
assign_default_ttl(const char *value, void *extra)
{
	settings.default_ttl_ms = parse_duration(value);
}

/* A duration is shown in the unit that its name gives, however it was set. */
static const char *
show_default_ttl(void)
{
	return psprintf("%lld", (long long) settings.default_ttl_ms);
}

static const char *
show_health_threshold(void)
{
	return psprintf("%d", settings.health_threshold_ms);
}

static void
define_bool(const char *name, const char *description, bool *variable, GucContext context)
{
	DefineCustomBoolVariable(name, description, NULL, variable, *variable, context, 0, NULL, NULL,
							 NULL);
}

static void
define_int(const char *name, const char *description, int *variable, int min, int max,
		   GucContext context, int flags)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, min, max, context, flags,
							NULL, NULL, NULL);
}

void
settings_define(void)
{
	is_loading = true;
	DefineCustomStringVariable(
		"jmsq.default_ack_mode", "Sets the acknowledgement mode of a receive that names none.",
		HINT_MODES, &default_ack_mode_text, "auto", PGC_USERSET, 0, check_default_ack_mode,
		assign_default_ack_mode, show_default_ack_mode);
	is_loading = false;
	define_int("jmsq.default_priority", "Sets the priority of a send that names none.",
			   &settings.default_priority, 0, MAX_PRIORITY, PGC_USERSET, 0);
	DefineCustomStringVariable(
		"jmsq.default_ttl_ms", "Sets the time to live, in milliseconds, of a send that names none.",
		"0 leaves it to the destination.", &default_ttl_text, "0", PGC_USERSET, 0,
		check_default_ttl, assign_default_ttl, show_default_ttl);
	define_bool("jmsq.default_persistent", "Makes messages persistent unless the send says not.",
				&settings.default_persistent, PGC_USERSET);
	define_bool("jmsq.auto_create", "Creates queues and topics on first use.",
				&settings.auto_create, PGC_SUSET);
	define_int("jmsq.max_message_size", "Sets the size of the largest body that can be sent.",
			   &settings.max_message_size, 0, 1000 * MEGABYTE, PGC_SUSET, GUC_UNIT_BYTE);
	define_int(
		"jmsq.max_receive_size",
		"Ends a receive with the message that takes its bodies and properties past this size.",
		&settings.max_receive_size, 0, INT_MAX, PGC_USERSET, GUC_UNIT_BYTE);
	define_int("jmsq.max_unacknowledged",
			   "Sets how many messages one connection can hold in client mode.",
			   &settings.max_unacknowledged, 1, INT_MAX, PGC_SUSET, 0);
	define_int("jmsq.max_tracked_queues",
			   "Sizes shared memory, in queues, when jmsq is first used after server start.",
			   &settings.max_tracked_queues, 16, 1024 * 1024, PGC_SIGHUP, 0);
	DefineCustomIntVariable(
		"jmsq.health_threshold_ms",
		"Sets the age at which jmsq.health() reports a backlog, a hold or a snapshot.", NULL,
		&settings.health_threshold_ms, settings.health_threshold_ms, 0, INT_MAX, PGC_USERSET,
		GUC_UNIT_MS, NULL, NULL, show_health_threshold);
	define_bool("jmsq.use_hints", "Lets receives skip what earlier receives have ruled out.",
				&settings.use_hints, PGC_USERSET);
	define_int("jmsq.max_handler_workers",
			   "Sets how many processes can run the handlers of one database at once.",
			   &settings.max_handler_workers, 0, 1024, PGC_SUSET, 0);
	define_bool("jmsq.run_jobs", "Runs schedules and handlers.", &settings.run_jobs, PGC_SUSET);
	MarkGUCPrefixReserved("jmsq");
}

AckMode
settings_default_ack_mode(void)
{
	if (settings.default_ack_mode == UNKNOWN_MODE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("jmsq.default_ack_mode \"%s\" is not known", default_ack_mode_text),
				errdetail("It was set before jmsq was loaded, so it could not be checked then."),
				errhint(HINT_MODES));
	return (AckMode) settings.default_ack_mode;
}

AckMode
settings_parse_ack_mode(const char *keyword)
{
	int mode = find_ack_mode(keyword);

	if (mode == UNKNOWN_MODE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("ack_mode \"%s\" is not known", keyword), errhint(HINT_MODES));
	return (AckMode) mode;
}
