\echo Use "ALTER EXTENSION jmsq UPDATE" to load this file. \quit

-- The schema may have functions of somebody else's in it.
SET LOCAL search_path = pg_catalog, pg_temp;

/*
 * Preparing
 */

/*
 * Whoever can put things in the schema can have a superuser run them: a function that fits a call
 * better than jmsq's own, or a table in place of one of jmsq's.  So this comes before any name in
 * the schema is used.
 */
DO $$
DECLARE
    home oid := (SELECT extnamespace FROM pg_extension WHERE extname = 'jmsq');
    is_unsafe boolean;
    role_name text;
    stranger record;
BEGIN
    IF home IS DISTINCT FROM to_regnamespace('jmsq') THEN
        RAISE 'the schema of jmsq has been renamed to %', home::regnamespace
            USING ERRCODE = 'JQ005', HINT = 'Give it the name jmsq again.';
    END IF;

    SELECT r.rolname, NOT r.rolsuper INTO role_name, is_unsafe
      FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
     WHERE n.oid = home;
    IF is_unsafe THEN
        -- Only the transaction that has just made the sequence has this lock on it.
        IF EXISTS (SELECT FROM pg_locks
                    WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
                      AND relation = 'jmsq.message_id'::regclass)
        THEN
            RAISE 'schema "jmsq" belongs to role "%", which is not a superuser', role_name
                USING ERRCODE = '42501',
                      DETAIL = 'The owner of the schema could have its code run by a superuser.',
                      HINT = 'Drop or rename the schema, or run ALTER SCHEMA jmsq OWNER TO '
                             'CURRENT_USER.';
        END IF;
        ALTER SCHEMA jmsq OWNER TO CURRENT_USER;
        RAISE WARNING 'schema "jmsq" has been taken over from role "%"', role_name
            USING DETAIL = 'The owner of the schema could have its code run by a superuser.';
    END IF;

    FOR role_name IN
        SELECT DISTINCT coalesce(quote_ident(r.rolname), 'PUBLIC')
          FROM pg_namespace n, aclexplode(n.nspacl) a LEFT JOIN pg_roles r ON r.oid = a.grantee
         WHERE n.oid = home AND a.privilege_type = 'CREATE' AND r.rolsuper IS NOT TRUE
    LOOP
        EXECUTE format('REVOKE CREATE ON SCHEMA jmsq FROM %s CASCADE', role_name);
        RAISE WARNING '% may no longer create objects in schema "jmsq"', role_name;
        is_unsafe := true;
    END LOOP;

    -- A dump holds what differs from these, which must not name the former owner.
    UPDATE pg_init_privs
       SET initprivs = acldefault('n', n.nspowner) || makeaclitem(0, n.nspowner, 'USAGE', false)
      FROM pg_namespace n
     WHERE is_unsafe AND n.oid = home AND (classoid, objoid) = (n.tableoid, n.oid);

    -- A call with one argument can also be taken for a cast to a domain, which runs its checks.
    FOR stranger IN
        SELECT o.kind, o.name, o.identity
          FROM (SELECT 'ROUTINE', p.tableoid, p.oid, p.proname, p.proowner, p.oid::regprocedure::text
                  FROM pg_proc p
                 WHERE p.pronamespace = home
                   AND (p.proname LIKE '\_%' OR EXISTS (
                        SELECT FROM pg_proc own JOIN pg_depend d
                                 ON (d.classid, d.objid, d.deptype) = (own.tableoid, own.oid, 'e')
                         WHERE (own.pronamespace, own.proname) = (home, p.proname)))
                UNION ALL
                SELECT 'DOMAIN', t.tableoid, t.oid, t.typname, t.typowner, t.oid::regtype::text
                  FROM pg_type t
                 WHERE t.typnamespace = home AND t.typtype = 'd'
               ) o (kind, catalog, oid, name, owner, identity)
          JOIN pg_roles r ON r.oid = o.owner
         WHERE NOT r.rolsuper AND NOT EXISTS (
               SELECT FROM pg_depend d
                WHERE (d.classid, d.objid, d.deptype) = (o.catalog, o.oid, 'e'))
    LOOP
        EXECUTE format('ALTER %s %s RENAME TO %I',
                       stranger.kind, stranger.identity, 'displaced_' || stranger.name);
        RAISE WARNING '% has been renamed to displaced_%', stranger.identity, stranger.name
            USING DETAIL = 'It belongs to an ordinary role, and could be called instead of one of '
                           'jmsq''s functions.';
    END LOOP;
END
$$;

DO $$
BEGIN
    CREATE FUNCTION jmsq._begin_update() RETURNS void
        LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_begin_update';
EXCEPTION WHEN undefined_function THEN
    RAISE 'this connection has loaded the library of jmsq 1.0'
        USING ERRCODE = 'JQ005',
              HINT = 'Run the command in a new connection. If jmsq is in '
                     'shared_preload_libraries, restart the server first.';
END
$$;

/*
 * Calls lock these tables in any order.  A try that cannot have them all lets go well before a
 * deadlock would be declared, so neither side is ever cancelled for the other.
 */
DO $$
DECLARE
    patience text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + nullif(patience::interval, '0');
    deadlock_ms int := extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000;
BEGIN
    LOOP
        BEGIN
            PERFORM set_config('lock_timeout', greatest(least(deadlock_ms / 10, 100), 1)::text, true);
            LOCK jmsq.stored_message, jmsq.stored_message_unlogged, jmsq.destination,
                 jmsq.destination_unlogged, jmsq.dedupe, jmsq.dedupe_unlogged;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() >= give_up_at THEN
                RAISE;
            END IF;
            PERFORM pg_sleep(0.1 + random() * 0.2);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', patience, true);
END
$$;

SELECT jmsq._begin_update();
DROP FUNCTION jmsq._begin_update();

-- Release 1.0 could give two rows one primary key.  All but one move to the next free position.
-- A receipt names a position, so the one with the latest lease stays.
DO $$
DECLARE
    t regclass;
    place tid;
    doubled jmsq.stored_message;
    is_taken boolean;
BEGIN
    FOREACH t IN ARRAY '{jmsq.stored_message, jmsq.stored_message_unlogged}'::regclass[] LOOP
        FOR place IN EXECUTE format(
            'SELECT ctid
               FROM (SELECT ctid, row_number() OVER (PARTITION BY lane, due, id ORDER BY hold DESC)
                       FROM %s) n
              WHERE row_number > 1', t)
        LOOP
            EXECUTE format('DELETE FROM %s WHERE ctid = $1 RETURNING *', t)
               INTO doubled USING place;
            LOOP
                doubled.due := doubled.due + interval '1 microsecond';
                EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE (lane, due, id) = ($1, $2, $3))',
                               t)
                   INTO is_taken USING doubled.lane, doubled.due, doubled.id;
                EXIT WHEN NOT is_taken;
            END LOOP;
            EXECUTE format('INSERT INTO %s SELECT ($1).*', t) USING doubled;
        END LOOP;
    END LOOP;
END
$$;

/*
 * Gives a function the arguments of a pattern, which has further optional ones at its end, and
 * drops the pattern.  The function keeps its OID, and so its grants and all that calls it.  Stored
 * calls hold only the arguments that were written; the planner adds the defaults.
 */
CREATE PROCEDURE jmsq._add_arguments(released regprocedure, pattern regprocedure)
    LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pg_proc f
       SET pronargs = p.pronargs, pronargdefaults = p.pronargdefaults, proargtypes = p.proargtypes,
           proargnames = p.proargnames, proargdefaults = p.proargdefaults
      FROM pg_proc p
     WHERE f.oid = released AND p.oid = pattern;
    EXECUTE format('DROP FUNCTION %s', pattern);
END
$$;

-- Gives a new table what the install script gave the first ones.
CREATE PROCEDURE jmsq._adopt_table(t regclass, is_cached boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER refuse_update BEFORE UPDATE ON %s
                    FOR EACH ROW EXECUTE FUNCTION jmsq._refuse_update()', t);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER refuse_update', t);
    IF is_cached THEN
        EXECUTE format('CREATE TRIGGER notice AFTER INSERT OR DELETE ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._notice_change()', t);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER notice', t);
    END IF;
    EXECUTE format('ALTER TABLE %s SET (
                        autovacuum_vacuum_threshold = 1000,
                        autovacuum_vacuum_scale_factor = 0.02,
                        autovacuum_vacuum_cost_delay = 0,
                        autovacuum_analyze_threshold = 2000000000,
                        vacuum_index_cleanup = on,
                        vacuum_truncate = off,
                        toast.autovacuum_vacuum_threshold = 1000,
                        toast.autovacuum_vacuum_scale_factor = 0.02,
                        toast.autovacuum_vacuum_cost_delay = 0,
                        toast.vacuum_truncate = off)', t);
    EXECUTE format('REVOKE ALL ON %s FROM PUBLIC', t);
    EXECUTE format('GRANT SELECT ON %s TO pg_database_owner', t);
END
$$;

/*
 * Tables
 *
 * Library 1.0 refuses a table with columns that it does not know.  That is what keeps it from
 * misreading a row or ignoring a limit.  The new columns are NULL in a row from a 1.0 dump.
 */

DO $$
DECLARE
    twin text;
BEGIN
    FOREACH twin IN ARRAY ARRAY['', '_unlogged'] LOOP
        EXECUTE format($sql$
            ALTER TABLE jmsq.stored_message%1$s
                ADD tenant_key bigint,      -- a digest of the queue's key and tenant
                ADD last_value_key bigint,  -- likewise, of the last-value property
                ADD shares_body boolean,    -- NULL unless the body is in jmsq.stored_body
                ADD tenant text;
            CREATE INDEX ON jmsq.stored_message%1$s (id, lane) WITH (deduplicate_items = off);
            CREATE INDEX ON jmsq.stored_message%1$s (lane, tenant_key, due, id)
                WHERE tenant_key IS NOT NULL;
            CREATE INDEX ON jmsq.stored_message%1$s (last_value_key, id)
                WHERE last_value_key IS NOT NULL;

            ALTER TABLE jmsq.destination%1$s
                ADD redelivery_jitter float8,
                ADD retention_ms bigint,
                ADD last_value_property text,
                ADD max_in_flight int,
                ADD rate int,
                ADD rate_period_ms bigint,
                ADD tenant_property text,
                ADD tenant_max_in_flight int,
                ADD tenant_rate int,
                ADD has_tenant_limits boolean;

            CREATE INDEX ON jmsq.dedupe%1$s (message_id)
            $sql$, twin);
    END LOOP;
END
$$;

CREATE TABLE jmsq.stored_body (
    id bigint,                      -- the message's
    sent_at timestamptz,            -- likewise
    inserter bigint NOT NULL,       -- equals xmin unless the row was restored
    body text,
    body_bytes bytea,
    PRIMARY KEY (id, sent_at)
);
COMMENT ON TABLE jmsq.stored_body IS 'Internal: published bodies that several copies share.';
CALL jmsq._adopt_table('jmsq.stored_body', false);

-- A body whose last copy has just gone is left out, since nothing would delete it afterwards.
SELECT pg_extension_config_dump('jmsq.stored_body',
    'WHERE EXISTS (SELECT FROM jmsq.stored_message m WHERE m.id = stored_body.id AND m.shares_body)');

CREATE TABLE jmsq.tenant_limit (
    key bigint,                     -- of the queue's key and tenant
    row_id bigint,
    queue bigint NOT NULL,
    tenant text,
    max_in_flight int,              -- NULL follows the queue's
    rate int,
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.tenant_limit (queue);
CREATE UNLOGGED TABLE jmsq.tenant_limit_unlogged (LIKE jmsq.tenant_limit INCLUDING INDEXES);
COMMENT ON TABLE jmsq.tenant_limit IS 'Internal: the limits of single tenants.';
COMMENT ON TABLE jmsq.tenant_limit_unlogged IS
    'Internal: the same for destinations that end with a connection.';
CALL jmsq._adopt_table('jmsq.tenant_limit', true);
CALL jmsq._adopt_table('jmsq.tenant_limit_unlogged', true);
SELECT pg_extension_config_dump('jmsq.tenant_limit', '');

/*
 * Guarding the tables
 *
 * The library bypasses the executor, so it must hear of rows that SQL deletes, and would ignore a
 * trigger or constraint of somebody else's.
 */

CREATE FUNCTION jmsq._notice_removal() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_notice_removal';
COMMENT ON FUNCTION jmsq._notice_removal IS
    'Internal: shows receivers what is left after a DELETE or TRUNCATE.';

DO $$
DECLARE
    t regclass;
    trigger_name name;
BEGIN
    FOREACH t IN ARRAY '{jmsq.stored_message, jmsq.stored_message_unlogged}'::regclass[] LOOP
        EXECUTE format('CREATE TRIGGER notice_delete AFTER DELETE ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._notice_removal()', t);
        EXECUTE format('CREATE TRIGGER notice_truncate AFTER TRUNCATE ON %s
                        EXECUTE FUNCTION jmsq._notice_removal()', t);
    END LOOP;

    -- This also mends the triggers that a restore with --disable-triggers has left half enabled.
    FOR t, trigger_name IN
        SELECT g.tgrelid, g.tgname
          FROM pg_trigger g
          JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = ('pg_proc'::regclass, g.tgfoid, 'e')
          JOIN pg_extension e ON e.oid = d.refobjid
         WHERE e.extname = 'jmsq' AND g.tgenabled <> 'A'
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t, trigger_name);
    END LOOP;
END
$$;

CREATE FUNCTION jmsq._check_command(relation oid, is_its_object boolean, command pg_ddl_command)
    RETURNS void STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_check_command';
COMMENT ON FUNCTION jmsq._check_command IS 'Internal: refuses a command that would harm a table.';

-- This runs for everybody's tables, so it calls the library only if one of jmsq's is concerned.
-- Its plans must stay cheap while one session fills the catalogs, as a restore does.
CREATE FUNCTION jmsq._guard_definitions() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_seqscan = off AS $$
DECLARE
    extension oid;
    home oid;
    c record;
    trigger_name name;
BEGIN
    SELECT oid, extnamespace INTO extension, home FROM pg_extension WHERE extname = 'jmsq';
    IF tg_tag = 'ALTER SCHEMA' THEN
        PERFORM FROM pg_event_trigger_ddl_commands() d
           JOIN pg_namespace n ON n.oid = d.objid JOIN pg_roles r ON r.oid = n.nspowner
          WHERE n.oid = home AND (n.nspname <> 'jmsq' OR NOT r.rolsuper);
        IF FOUND THEN
            RAISE 'schema "jmsq" must keep its name, and belong to a superuser'
                USING ERRCODE = 'JQ005', HINT = 'Give a role rights with jmsq.grant.';
        END IF;
    END IF;

    FOR c IN
        SELECT r.oid, r.oid = d.objid AS is_its_object, d.command
          FROM pg_event_trigger_ddl_commands() d, LATERAL (
               SELECT tgrelid FROM pg_trigger WHERE (tableoid, oid) = (d.classid, d.objid)
               UNION ALL
               SELECT ev_class FROM pg_rewrite WHERE (tableoid, oid) = (d.classid, d.objid)
               UNION ALL
               SELECT conrelid FROM pg_constraint WHERE (tableoid, oid) = (d.classid, d.objid)
               UNION ALL
               SELECT unnest(d.objid
                             || ARRAY(SELECT confrelid FROM pg_constraint WHERE conrelid = d.objid)
                             || ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = d.objid)
                             || ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = d.objid))
                WHERE d.classid = 'pg_class'::regclass
               ) r (oid)
         WHERE NOT d.in_extension
           AND (SELECT refobjid FROM pg_depend
                 WHERE (classid, objid, deptype) = ('pg_class'::regclass, r.oid, 'e')) = extension
    LOOP
        PERFORM jmsq._check_command(c.oid, c.is_its_object, c.command);

        -- After ENABLE TRIGGER ALL, logical replication would not fire them.  Each command that
        -- mends one comes here again, and mends the next.
        SELECT tgname INTO trigger_name FROM pg_trigger
         WHERE tgrelid = c.oid AND tgenabled IN ('O', 'R') AND NOT tgisinternal;
        IF FOUND THEN
            EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', c.oid::regclass, trigger_name);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION jmsq._guard_definitions IS 'Internal: finds commands that concern jmsq''s tables.';

CREATE FUNCTION jmsq._guard_triggers() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped text;
BEGIN
    SELECT object_identity INTO dropped
      FROM pg_event_trigger_dropped_objects()
     WHERE object_type = 'trigger' AND address_names[1] = 'jmsq'
       AND address_names[3] IN ('refuse_update', 'notice', 'notice_delete', 'notice_truncate');
    IF FOUND THEN
        RAISE 'cannot drop trigger %, which jmsq needs', dropped
            USING ERRCODE = 'JQ005', HINT = 'For a restore, it may be disabled.';
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._guard_triggers IS 'Internal: keeps jmsq''s triggers from being dropped.';

REVOKE ALL ON FUNCTION jmsq._notice_removal, jmsq._guard_definitions, jmsq._guard_triggers FROM PUBLIC;

CREATE EVENT TRIGGER jmsq_guard_definitions ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER', 'ALTER TRIGGER', 'CREATE RULE', 'CREATE TABLE', 'ALTER TABLE',
                 'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'ALTER INDEX', 'ALTER SEQUENCE',
                 'ALTER VIEW', 'CREATE SCHEMA', 'ALTER SCHEMA')
    EXECUTE FUNCTION jmsq._guard_definitions();
CREATE EVENT TRIGGER jmsq_guard_triggers ON sql_drop WHEN TAG IN ('DROP TRIGGER')
    EXECUTE FUNCTION jmsq._guard_triggers();
ALTER EVENT TRIGGER jmsq_guard_definitions ENABLE ALWAYS;
ALTER EVENT TRIGGER jmsq_guard_triggers ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER jmsq_guard_definitions IS 'Refuses DDL that would harm jmsq''s tables.';
COMMENT ON EVENT TRIGGER jmsq_guard_triggers IS 'Refuses to drop the triggers on jmsq''s tables.';

/*
 * Sending
 */

CREATE FUNCTION jmsq.send_returning(
    destination text, body anycompatible,
    priority int = NULL, ttl_ms bigint = NULL, delay_ms bigint = NULL, persistent boolean = NULL,
    properties jsonb = NULL, correlation_id text = NULL, reply_to text = NULL, type text = NULL,
    group_id text = NULL, group_seq int = NULL, deliver_at timestamptz = NULL,
    dedupe_key text = NULL, body_type text = NULL, topic boolean = false)
    RETURNS TABLE (id bigint, sent_at timestamptz, deliver_at timestamptz, expires_at timestamptz)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_send_returning';
COMMENT ON FUNCTION jmsq.send_returning IS
    'Sends or publishes a message, and returns its id and times.';

-- A month counts as 30 days and a year as 365.25, as in extract().
CREATE FUNCTION jmsq.ms(duration interval) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE sql
    RETURN (extract(epoch FROM duration) * 1000)::bigint;
COMMENT ON FUNCTION jmsq.ms IS 'Returns an interval in milliseconds.';

/*
 * Settings
 */

CREATE FUNCTION jmsq._configure(
    destination text, max_deliveries int = NULL, redelivery_delay_ms bigint = NULL,
    redelivery_multiplier float8 = NULL, max_redelivery_delay_ms bigint = NULL,
    dead_letter_queue text = NULL, expiry_queue text = NULL, default_ttl_ms bigint = NULL,
    max_length bigint = NULL, dedupe_window_ms bigint = NULL,
    redelivery_jitter float8 = NULL, retention_ms bigint = NULL, last_value_property text = NULL,
    max_in_flight int = NULL, rate int = NULL, rate_period_ms bigint = NULL,
    tenant_property text = NULL, tenant_max_in_flight int = NULL, tenant_rate int = NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_configure';
CALL jmsq._add_arguments(
    'jmsq.configure(text, int, bigint, float8, bigint, text, text, bigint, bigint, bigint)',
    'jmsq._configure'::regproc);

CREATE FUNCTION jmsq._settings()
    RETURNS TABLE (destination text, setting text, value text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_settings';
COMMENT ON FUNCTION jmsq._settings IS 'Internal: the rows of jmsq.settings.';

CREATE VIEW jmsq.settings AS
    SELECT destination, setting, value FROM jmsq._settings();
COMMENT ON VIEW jmsq.settings IS 'Each argument of jmsq.configure, for each destination.';
GRANT SELECT ON jmsq.settings TO PUBLIC;

/*
 * One message
 */

CREATE FUNCTION jmsq.cancel(destination text, id bigint)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_cancel';
COMMENT ON FUNCTION jmsq.cancel IS
    'Deletes a waiting message and frees its dedupe key; returns false if it is in flight or gone.';

CREATE FUNCTION jmsq.reschedule(
    destination text, id bigint, delay_ms bigint = NULL, deliver_at timestamptz = NULL,
    priority int = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_reschedule';
COMMENT ON FUNCTION jmsq.reschedule IS
    'Changes a waiting message''s time or priority; returns false if it is in flight or gone.';

CREATE FUNCTION jmsq.amend(
    destination text, id bigint, body anycompatible, properties jsonb = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_amend';
COMMENT ON FUNCTION jmsq.amend IS
    'Replaces a waiting message''s body or properties; returns false if it is in flight or gone.';

CREATE FUNCTION jmsq.explain(destination text, id bigint)
    RETURNS TABLE (state text, obstacle text, until timestamptz, detail text)
    ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_explain';
COMMENT ON FUNCTION jmsq.explain IS 'Says why a message has not been delivered.';

/*
 * Tenants
 */

CREATE FUNCTION jmsq.configure_tenant(
    destination text, tenant text, max_in_flight int = NULL, rate int = NULL)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_configure_tenant';
COMMENT ON FUNCTION jmsq.configure_tenant IS
    'Gives one tenant limits of its own: 0 is none, and NULL follows the queue''s.';

CREATE FUNCTION jmsq.tenants(destination text)
    RETURNS TABLE (
        tenant text, ready bigint, delayed bigint, in_flight bigint, oldest_ready_age interval)
    ROWS 100 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_tenants';
COMMENT ON FUNCTION jmsq.tenants IS 'Counts what each tenant has in a queue.';

/*
 * History
 */

CREATE TABLE jmsq.event (
    log bigint,                     -- the destination's key; see src/store/event.c
    at timestamptz,
    message_id bigint,
    sent_at timestamptz NOT NULL,
    producer_txid bigint NOT NULL,
    deliver_at timestamptz,         -- NULL if it is sent_at
    expires_at timestamptz,
    pid int NOT NULL,               -- of the process that recorded it
    delivery_count int NOT NULL,
    priority int NOT NULL,
    group_seq int NOT NULL,         -- 0 for none
    kind "char" NOT NULL,
    body_type "char" NOT NULL,
    persistent boolean NOT NULL,
    actor text,
    detail text,
    user_id text,
    app_id text,
    sent_to text,
    correlation_id text,
    reply_to text,
    type text,
    group_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    PRIMARY KEY (log, at, message_id) WITH (deduplicate_items = off)
);
CREATE INDEX ON jmsq.event (log, message_id) WITH (deduplicate_items = off);
CREATE UNLOGGED TABLE jmsq.event_unlogged (LIKE jmsq.event INCLUDING INDEXES);
COMMENT ON TABLE jmsq.event IS 'Internal: the history of persistent messages.';
COMMENT ON TABLE jmsq.event_unlogged IS 'Internal: the history of other messages.';
CALL jmsq._adopt_table('jmsq.event', false);
CALL jmsq._adopt_table('jmsq.event_unlogged', false);
SELECT pg_extension_config_dump('jmsq.event', '');

CREATE FUNCTION jmsq.history(
    destination text, id bigint = NULL, selector text = NULL, since timestamptz = NULL,
    max_rows int = 1000)
    RETURNS TABLE (at timestamptz, event text, message_id bigint, delivery_count int, actor text,
                   detail text, body text, body_bytes bytea, body_type text, properties jsonb,
                   correlation_id text, type text, group_id text, sent_at timestamptz)
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_history';
COMMENT ON FUNCTION jmsq.history IS
    'Returns the latest events of a destination that has retention_ms, oldest first.';

CREATE FUNCTION jmsq.replay(
    source text, target text, since timestamptz, until timestamptz = NULL, selector text = 'TRUE')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_replay';
COMMENT ON FUNCTION jmsq.replay IS
    'Sends again what a queue acknowledged or a topic published, and returns how many.';

CREATE FUNCTION jmsq._subscribe(
    topic text, name text = NULL, durable boolean = NULL, shared boolean = NULL,
    selector text = NULL, no_local boolean = false, replace boolean = false,
    since timestamptz = NULL)
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_subscribe';
CALL jmsq._add_arguments(
    'jmsq.subscribe(text, text, boolean, boolean, text, boolean, boolean)',
    'jmsq._subscribe'::regproc);

/*
 * Schedules
 */

CREATE TABLE jmsq.stored_schedule (
    key bigint,                     -- of the name
    row_id bigint,
    next_at timestamptz NOT NULL,   -- when the worker next takes it up
    owed_at timestamptz NOT NULL,   -- the first time that was neither sent nor skipped
    last_at timestamptz,            -- the last time that was sent
    origin timestamptz NOT NULL,    -- from which @every counts
    owner regrole NOT NULL,
    priority int NOT NULL,
    ttl_ms bigint NOT NULL,         -- -1 for the destination's default
    body_type "char" NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    timezone text NOT NULL,
    destination text NOT NULL,
    type text,
    group_id text,
    properties jsonb,
    body text,
    body_bytes bytea,
    last_error text,
    missed int NOT NULL,            -- how many of the missed times to send
    PRIMARY KEY (key, row_id)
);
CREATE INDEX ON jmsq.stored_schedule (next_at);
COMMENT ON TABLE jmsq.stored_schedule IS 'Internal: schedules.';
CALL jmsq._adopt_table('jmsq.stored_schedule', true);
SELECT pg_extension_config_dump('jmsq.stored_schedule',
    'WHERE owner::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_roles)');

CREATE FUNCTION jmsq.schedule(
    name text, cron text, destination text, body anycompatible, timezone text = 'UTC',
    missed text = 'latest', priority int = NULL, ttl_ms bigint = NULL, properties jsonb = NULL,
    type text = NULL, group_id text = NULL)
    RETURNS timestamptz LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_schedule';
COMMENT ON FUNCTION jmsq.schedule IS
    'Has a message sent at each time of a cron expression, and returns the next time.';

CREATE FUNCTION jmsq.unschedule(name text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unschedule';
COMMENT ON FUNCTION jmsq.unschedule IS 'Deletes a schedule; returns false if there was none.';

CREATE FUNCTION jmsq._schedules()
    RETURNS TABLE (
        name text, cron text, timezone text, destination text, owner text, next_at timestamptz,
        last_at timestamptz, last_error text)
    ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_schedules';
COMMENT ON FUNCTION jmsq._schedules IS 'Internal: the rows of jmsq.schedules.';

CREATE VIEW jmsq.schedules AS
    SELECT name, cron, timezone, destination, owner, next_at, last_at, last_error
      FROM jmsq._schedules();
COMMENT ON VIEW jmsq.schedules IS 'Schedules, with their next time and their last failure.';
GRANT SELECT ON jmsq.schedules TO PUBLIC;

CREATE FUNCTION jmsq._health_schedules()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT f.severity, 'schedule ' || s.name, f.problem, f.remedy
      FROM jmsq._schedules() s, LATERAL (VALUES
           (s.owner IS NULL, 'error',
            'The role that made this schedule no longer exists, so it sends nothing.',
            format('Call jmsq.schedule again as a role with all rights on %L, or run '
                   'jmsq.unschedule(%L).', s.destination, s.name)),
           (s.owner IS NOT NULL AND s.last_error IS NOT NULL, 'error',
            format('It cannot send to %L: %s.', s.destination, s.last_error),
            format('Mend the cause, and it goes on by itself. Or run jmsq.unschedule(%L).', s.name)),
           (s.next_at < clock_timestamp() - interval '1 min', 'warning',
            format('It has been due for %s.', date_trunc('second', clock_timestamp() - s.next_at)),
            'Check that jmsq.run_jobs is on, that the worker runs, and that no open transaction '
            'is changing the schedule.')
           ) f (applies, severity, problem, remedy)
     WHERE f.applies
     ORDER BY s.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_schedules IS 'Internal: findings about schedules.';

CREATE FUNCTION jmsq.cron_times(
    cron text, timezone text = 'UTC', after timestamptz = NULL, count int = 5)
    RETURNS SETOF timestamptz ROWS 5 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_cron_times';
COMMENT ON FUNCTION jmsq.cron_times IS 'Returns the next times of a cron expression.';

/*
 * Handlers
 */

-- The function is stored by name, since a restore gives it another OID.
CREATE TABLE jmsq.handler (
    key bigint,                     -- of the destination's name
    row_id bigint,
    destination text NOT NULL,
    owner regrole NOT NULL,
    function_schema text NOT NULL,
    function_name text NOT NULL,
    function_owner text NOT NULL,   -- when the handler was set
    workers int NOT NULL,
    selector text,
    timeout_ms bigint NOT NULL,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.handler IS 'Internal: handlers.';
CALL jmsq._adopt_table('jmsq.handler', true);
SELECT pg_extension_config_dump('jmsq.handler',
    'WHERE owner::pg_catalog.oid IN (SELECT oid FROM pg_catalog.pg_roles)');

CREATE UNLOGGED TABLE jmsq.handler_error (
    key bigint,                     -- the handler's
    row_id bigint,
    handler bigint NOT NULL,        -- its row_id
    failed_at timestamptz NOT NULL,
    error text NOT NULL,
    had_message boolean NOT NULL,
    PRIMARY KEY (key, row_id)
);
COMMENT ON TABLE jmsq.handler_error IS 'Internal: the last failure of each handler.';
CALL jmsq._adopt_table('jmsq.handler_error', false);

CREATE FUNCTION jmsq.handle(
    destination text, handler regproc, workers int = 1, selector text = NULL,
    timeout_ms bigint = 60000)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_handle';
COMMENT ON FUNCTION jmsq.handle IS
    'Has a background process call a function for each message; returns false if it was so already.';

CREATE FUNCTION jmsq.unhandle(destination text)
    RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_unhandle';
COMMENT ON FUNCTION jmsq.unhandle IS 'Removes a queue''s handler; returns false if it had none.';

CREATE FUNCTION jmsq._handlers()
    RETURNS TABLE (
        destination text, handler text, owner text, workers int, running int, last_failure text,
        cannot_receive boolean, problem text, remedy text)
    ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_handlers';
COMMENT ON FUNCTION jmsq._handlers IS 'Internal: the handlers, and what stops each.';

CREATE VIEW jmsq.handlers AS
    SELECT destination, handler, owner, workers, running,
           coalesce(problem, last_failure) AS last_error
      FROM jmsq._handlers();
COMMENT ON VIEW jmsq.handlers IS 'Handlers, with their processes and their last error.';
GRANT SELECT ON jmsq.handlers TO PUBLIC;

CREATE FUNCTION jmsq._jobs_obstacle()
    RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_jobs_obstacle';
COMMENT ON FUNCTION jmsq._jobs_obstacle IS 'Internal: what keeps schedules or handlers from running.';

CREATE FUNCTION jmsq._health_handlers()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT f.severity, f.subject, f.problem, f.remedy
      FROM (VALUES
           ('subscriber', 'info', 'replication',
            'This database is a logical subscriber of jmsq''s tables. Nothing expires or becomes a '
            'dead letter here, and no schedule or handler runs.',
            'To take over from the publisher, drop the subscription.'),
           ('switched off', 'warning', 'jobs',
            'Schedules and handlers do not run, because jmsq.run_jobs is off.',
            'Unless this is a copy that should stay idle, set jmsq.run_jobs to on.'),
           ('restoring', 'warning', 'jobs',
            'Schedules and handlers do not run while the connection that restored them is open.',
            'Let the restore finish. If it has, close that connection or run DISCARD ALL in it.'),
           ('no slot', 'error', 'handlers',
            'Messages wait for their handlers, because no background process can start.',
            'Raise max_worker_processes and restart. If jmsq.max_handler_workers is 0, raise that.')
           ) f (obstacle, severity, subject, problem, remedy)
     WHERE f.obstacle = (SELECT jmsq._jobs_obstacle());

    RETURN QUERY
    SELECT 'error', h.destination,
           coalesce('Its handler has stopped. ' || h.problem,
                    concat('Its handler fails before it gets a message. ', h.last_failure)),
           coalesce(h.remedy, 'Mend the cause, which may be a setting of its owner or database.')
      FROM jmsq._handlers() h
     WHERE h.problem IS NOT NULL OR h.cannot_receive
     ORDER BY h.destination;
END
$$;
COMMENT ON FUNCTION jmsq._health_handlers IS 'Internal: findings about handlers.';

/*
 * Health
 *
 * Each subject has a function of its own, which shows only what the current user may see.
 */

CREATE FUNCTION jmsq._clock_lead() RETURNS interval
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_clock_lead';
COMMENT ON FUNCTION jmsq._clock_lead IS 'Internal: how far the system''s clock has stepped back.';

CREATE FUNCTION jmsq._health_server()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT jmsq._worker_can_start() THEN
        RETURN QUERY VALUES (
            'error', 'worker',
            'The background worker cannot start, so listeners are not notified, and expired '
            'messages and dead letters are not moved.',
            'Raise max_worker_processes and restart. Until then, call jmsq.maintain() regularly.');
    END IF;
    IF jmsq._clock_lead() > interval '1 s' THEN
        RETURN QUERY VALUES (
            'warning', 'clock',
            format('The system clock has stepped back. Leases, delays and expiry stand still for '
                   'another %s.', date_trunc('second', jmsq._clock_lead())),
            'Wait, or set the clock forward if it is wrong. jmsq.reclaim ends a lease at once.');
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._health_server IS 'Internal: findings about the worker and the clock.';

CREATE FUNCTION jmsq._hold_ups(name text)
    RETURNS TABLE (id bigint, ready_since timestamptz, obstacle text, cause_id bigint, cause text,
                   detail text)
    ROWS 10 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_hold_ups';
COMMENT ON FUNCTION jmsq._hold_ups IS 'Internal: what the first ready messages of a queue wait for.';

CREATE FUNCTION jmsq._flow_of(name text)
    RETURNS TABLE (max_in_flight int, rate_per_second float8, tenants bigint,
                   largest_tenant_ready bigint, retention_ms bigint)
    ROWS 1 COST 1000 LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_flow';
COMMENT ON FUNCTION jmsq._flow_of IS 'Internal: the limits, tenants and retention of one destination.';

CREATE VIEW jmsq.flow AS
    SELECT d.name,
           (SELECT CASE WHEN every(h.obstacle IS NOT NULL)
                        THEN mode() WITHIN GROUP (ORDER BY h.obstacle) END
              FROM jmsq._hold_ups(d.name) h) AS obstacle,
           f.*
      FROM jmsq._destinations(true) d, LATERAL jmsq._flow_of(d.name) f;
COMMENT ON VIEW jmsq.flow IS 'What holds each queue back, and its limits, tenants and retention.';
GRANT SELECT ON jmsq.flow TO PUBLIC;

-- A remedy that deletes messages comes last, and says that it does.
CREATE FUNCTION jmsq._health_backlog(name text, is_durable_subscription boolean, ready bigint,
                                     age interval, threshold interval, is_stalled boolean)
    RETURNS TABLE (problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT DISTINCT ON (h.obstacle) f.problem, f.remedy
      FROM jmsq._hold_ups(name) h,
           format('jmsq.explain(%L, %s)', name, h.cause_id) explain, LATERAL (VALUES
           (h.obstacle = 'group' AND h.cause <> 'holder'
                AND h.ready_since <= clock_timestamp() - threshold,
            concat_ws(' ', format('A group waits for its front, message %s, which waits for a %s.',
                                  h.cause_id, h.cause), h.detail),
            format('See %1$s. Run jmsq.reschedule(%2$L, %3$s, delay_ms => 0) to deliver the front '
                   'now. As a last resort, jmsq.cancel(%2$L, %3$s) deletes it.',
                   explain, name, h.cause_id)),
           (h.obstacle = 'group' AND h.cause = 'holder' AND is_stalled,
            concat_ws(' ', format('A group waits for its front, message %s, which is in flight.',
                                  h.cause_id), h.detail),
            format('See %s. If its holder is stuck, run jmsq.reclaim(%L, %L), or end the '
                   'transaction that has it.',
                   explain, name, format('JMSMessageID = %L', 'ID:' || h.cause_id))),
           (h.obstacle = 'limit' AND is_stalled,
            concat_ws(' ', format('A limit holds back its backlog of %s; the oldest has waited %s.',
                                  ready, age), h.detail),
            format('See %s. Wait for the limit, or raise it with jmsq.configure or '
                   'jmsq.configure_tenant.', explain)),
           (h.obstacle IS NULL AND is_stalled AND NOT is_durable_subscription,
            format('Nobody consumes its backlog of %s; the oldest has waited %s.', ready, age),
            format('Start a consumer and check its selector; see %s. As a last resort, '
                   'jmsq.purge(%L) deletes the backlog.', explain, name)),
           (h.obstacle IS NULL AND is_stalled AND is_durable_subscription,
            format('This durable subscription seems abandoned: it has a backlog of %s, and the '
                   'oldest has waited %s.', ready, age),
            format('Start its consumer; see %s. As a last resort, jmsq.unsubscribe(%L) deletes it '
                   'and its backlog.', explain, name))
           ) f (applies, problem, remedy)
     WHERE f.applies
     ORDER BY h.obstacle, h.ready_since;
END
$$;
COMMENT ON FUNCTION jmsq._health_backlog IS 'Internal: findings about one old backlog.';

CREATE FUNCTION jmsq._health_queues(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH listed AS (SELECT * FROM jmsq._destinations(true)),
    queue AS (
        SELECT d.name, d.kind, d.temporary, d.paused, d.creator, s.*,
               d.name LIKE '%.DLQ' OR d.name IN (SELECT dead_letter_queue FROM listed)
                   AS holds_dead_letters,
               s.oldest_ready_age >= threshold AND coalesce(s.last_delivery_age >= threshold, true)
                   AS is_stalled
          FROM listed d, LATERAL jmsq._status(d.name) s
         WHERE d.kind <> 'topic')
    SELECT 'warning', q.name, f.problem, f.remedy
      FROM queue q, LATERAL (
           SELECT v.problem, v.remedy FROM (VALUES
           (q.holds_dead_letters AND q.ready > 0,
            format('Dead letters are waiting: %s.', q.ready),
            format('Read them with jmsq.browse(%1$L). Mend the cause, then run jmsq.redrive(%1$L). '
                   'As a last resort, jmsq.purge(%1$L) deletes them.', q.name)),
           (q.is_stalled AND q.paused,
            format('It is paused, with a backlog of %s.', q.ready),
            format('Run jmsq.resume(%L).', q.name)),
           (q.kind = 'subscription' AND q.creator IS NULL,
            'The role that created this subscription no longer exists, so it gets no messages.',
            'Subscribe again with the same arguments, as a role that may receive its topic.'),
           (q.oldest_hold_age >= threshold,
            format('A message has been held for %s, since process %s received it.',
                   date_trunc('second', q.oldest_hold_age), q.oldest_holder_pid),
            format('Find it with jmsq.browse(%1$L, state => ''in_flight''). Run jmsq.reclaim(%1$L), '
                   'or end the transaction that has it.', q.name))
           ) v (applies, problem, remedy)
            WHERE v.applies
           UNION ALL
           SELECT * FROM jmsq._health_backlog(
                      q.name, q.kind = 'subscription' AND NOT q.temporary, q.ready,
                      date_trunc('second', q.oldest_ready_age), threshold, q.is_stalled)
            WHERE q.oldest_ready_age >= threshold AND NOT q.paused
              AND q.holds_dead_letters IS NOT TRUE) f
     ORDER BY q.name;
END
$$;
COMMENT ON FUNCTION jmsq._health_queues IS 'Internal: findings about queues and subscriptions.';

CREATE FUNCTION jmsq._health_vacuum(threshold interval)
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- How many transactions may finish after a snapshot before it is mentioned, and warned of.
    notable_age CONSTANT int := 100;
    harmful_age CONSTANT int := 100000;
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RETURN QUERY
    SELECT CASE WHEN b.xids >= harmful_age OR b.since <= clock_timestamp() - threshold
                THEN 'warning' ELSE 'info' END,
           b.subject,
           format('It blocks vacuum: the rows deleted by the last %s transactions cannot be '
                  'removed, so the tables grow.', b.xids),
           b.remedy
      FROM (SELECT 'backend ' || a.pid, greatest(age(a.backend_xmin), age(a.backend_xid)),
                   a.xact_start,
                   format('End its transaction, if need be with pg_terminate_backend(%s).', a.pid)
              FROM pg_stat_activity a
             WHERE a.pid <> pg_backend_pid()
               AND (a.datname = current_database() OR a.datname IS NULL)
               AND a.backend_type IS DISTINCT FROM 'autovacuum worker'
            UNION ALL
            SELECT 'replication slot ' || r.slot_name, age(r.xmin), NULL,
                   format('Let its standby catch up, or run pg_drop_replication_slot(%L).',
                          r.slot_name)
              FROM pg_replication_slots r
            UNION ALL
            SELECT 'prepared transaction ' || p.gid, age(p.transaction), p.prepared,
                   format('Run COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L.', p.gid)
              FROM pg_prepared_xacts p
             WHERE p.database = current_database()
           ) b (subject, xids, since, remedy)
     WHERE b.xids >= notable_age
        OR (b.xids > 0 AND b.since <= clock_timestamp() - least(threshold, interval '1 s'))
     ORDER BY b.xids DESC;
END
$$;
COMMENT ON FUNCTION jmsq._health_vacuum IS 'Internal: findings about what blocks vacuum.';

CREATE OR REPLACE FUNCTION jmsq.health()
    RETURNS TABLE (severity text, subject text, problem text, remedy text)
    ROWS 10 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    threshold interval;
BEGIN
    -- This comes first so that a 1.0 library fails here as in any other call.
    PERFORM FROM jmsq._status('');

    -- This call also checks the caller's rights, and loads the setting below.
    RETURN QUERY SELECT * FROM jmsq._health_server();
    threshold := current_setting('jmsq.health_threshold_ms')::int * interval '1 ms';

    RETURN QUERY SELECT * FROM jmsq._health_schedules();
    RETURN QUERY SELECT * FROM jmsq._health_handlers();
    RETURN QUERY SELECT * FROM jmsq._health_queues(threshold);
    RETURN QUERY SELECT * FROM jmsq._health_vacuum(threshold);
END
$$;

DROP PROCEDURE jmsq._add_arguments(regprocedure, regprocedure),
               jmsq._adopt_table(regclass, boolean);
