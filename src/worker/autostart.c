/*
 * autostart.c
 *	  Keeps up the arrangement by which a new connection starts the worker.
 *
 * sql/functions/autostart.sql has the arrangement itself.  It is made when the extension is created
 * or updated, but only as that transaction commits: making a login trigger keeps all new
 * connections to the database waiting until then, and a restore or a migration can be long.
 *
 * The worker makes it again where it is missing or out of date: in a copy of a template, after
 * pg_upgrade, or once the settings of the server, the database or a role have changed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_db_role_setting.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ops/outdated.h"
#include "store/version.h"
#include "worker/autostart.h"
#include "worker/database_settings.h"

#define ARRANGE "SELECT jmsq._arrange_autostart(true)"

/*
 * Without this, only a superuser could name the setting in ALTER DATABASE.  It is shared by all
 * databases, so another's install may be granting it too.
 */
#define LET_OWNERS_SWITCH_JOBS                                                                     \
	"DO $$ BEGIN "                                                                                 \
	"IF NOT pg_catalog.has_parameter_privilege('public', 'jmsq.run_jobs', 'SET') THEN "            \
	"GRANT SET ON PARAMETER jmsq.run_jobs TO PUBLIC; END IF; "                                     \
	"EXCEPTION WHEN unique_violation THEN END $$"

static bool is_due_at_commit = false;

/* An error ends the transaction, which restores the user. */
static void
run_as_superuser(const char *commands)
{
	int security;
	Oid user;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	SPI_execute(commands, false, 0);
	SPI_finish();
	PopActiveSnapshot();
	SetUserIdAndSecContext(user, security);
}

/*
 * Making a login trigger waits for the worker to leave (database_lock.c).  One that is waiting for
 * a lock of this transaction's would not, and the server would fail the commit for a deadlock.
 */
static void
arrange_before_commit(void)
{
#if PG_VERSION_NUM >= 170000
	outdated_end_worker();
#endif
	run_as_superuser(LET_OWNERS_SWITCH_JOBS "; " ARRANGE);
}

/* The script may have been rolled back to a savepoint, or the extension dropped again. */
static void
on_transaction_event(XactEvent event, void *arg)
{
	bool is_due = is_due_at_commit;

	is_due_at_commit = false;
	if (is_due && event == XACT_EVENT_PRE_COMMIT && !XactReadOnly &&
		OidIsValid(get_extension_oid("jmsq", true)) && version_is_current())
		arrange_before_commit();
}

void
autostart_arrange_at_commit(void)
{
	static bool is_registered = false;

	if (!is_registered)
		RegisterXactCallback(on_transaction_event, NULL);
	is_registered = is_due_at_commit = true;
}

/* The lock makes a user's ALTER DATABASE wait, which would otherwise fail on meeting this one. */
void
autostart_mend(void)
{
	static TimestampTz reloaded_at = 0;
	static int64 seen_version = 0;
	int64 version = database_settings_version(InvalidOid);

	if ((reloaded_at == PgReloadTime && seen_version == version) ||
		!ConditionalLockRelationOid(DbRoleSettingRelationId, ShareRowExclusiveLock))
		return;
	reloaded_at = PgReloadTime;
	seen_version = version;
	run_as_superuser(ARRANGE);
}
