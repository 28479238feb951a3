/*
 * Has each new connection load the library jmsq_login, which starts the database's worker.
 *
 * That must lock nobody out where the library is missing: once the package is removed, on a standby
 * that never had it, or where a dump is restored.
 *
 * - From PostgreSQL 17 on, a login trigger loads it, and ignores any error.
 * - Earlier servers have only session_preload_libraries, which refuses the connection if a library
 *   is missing.  So the database lists dict_snowball, which every server has and which does nothing
 *   on being loaded, and puts the folder jmsq.d first in its dynamic_library_path.  That folder has
 *   jmsq_login under this name.  Text search is not affected, as it asks for $libdir/dict_snowball.
 *   A role's own value of either setting would hide the database's, so it gets the same here.
 */

CREATE OR REPLACE FUNCTION jmsq._on_login() RETURNS event_trigger
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOAD '$libdir/jmsq_login';
EXCEPTION WHEN OTHERS THEN
    RAISE DEBUG 'jmsq cannot start its worker: %', sqlerrm;
END
$$;
COMMENT ON FUNCTION jmsq._on_login IS 'Internal: starts the worker when a client connects.';

/*
 * Puts an item at the head of a list in this database, or takes it out again: for one role, or with
 * 0 for all.
 *
 * The value here hides the one for all databases, so if there was none, that one is copied.  A
 * second setting then remembers the result.  While the two agree, nobody else has set the value,
 * and each call makes the copy anew.
 */
CREATE OR REPLACE FUNCTION jmsq._keep_listed(
    role oid, list text, item text, separator text, wanted boolean)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    memo CONSTANT text := 'jmsq_login.' || list;
    command CONSTANT text := format(
        CASE WHEN role = 0 THEN 'ALTER DATABASE %I ' ELSE 'ALTER ROLE %2$s IN DATABASE %1$I ' END,
        current_database(), role::regrole);
    stored text;
    remembered text;
    inherited text;
    is_copy boolean;
    items text[];
    result text;
BEGIN
    SELECT min(s.value) FILTER (WHERE s.name = list AND d.oid IS NOT NULL),
           min(s.value) FILTER (WHERE s.name = memo AND d.oid IS NOT NULL),
           min(s.value) FILTER (WHERE s.name = list AND d.oid IS NULL)
      INTO stored, remembered, inherited
      FROM pg_db_role_setting r LEFT JOIN pg_database d ON d.oid = r.setdatabase,
           pg_options_to_table(r.setconfig) s (name, value)
     WHERE r.setrole = role AND (r.setdatabase = 0 OR d.datname = current_database());
    IF role <> 0 AND inherited IS NULL AND (stored IS NULL OR stored = remembered) THEN
        wanted := false;
    END IF;
    IF stored IS NULL AND remembered IS NULL AND NOT wanted THEN
        RETURN;
    END IF;

    -- A value from the command line cannot be read once it is hidden, so the database keeps it.
    result := coalesce(stored, (SELECT reset_val FROM pg_settings
                                 WHERE name = list AND source = 'command line' AND role = 0));
    is_copy := result IS NULL OR result IS NOT DISTINCT FROM remembered;
    IF is_copy THEN
        result := coalesce(
            inherited,
            (SELECT setting FROM pg_file_settings WHERE lower(name) = list ORDER BY seqno DESC LIMIT 1),
            (SELECT boot_val FROM pg_settings WHERE name = list), '');
    END IF;

    items := ARRAY(SELECT i FROM string_to_table(result, separator) i
                    WHERE btrim(i, ' "') NOT IN (item, ''));
    IF wanted THEN
        result := array_to_string(item || items, separator);
    ELSIF is_copy THEN
        result := NULL;
    ELSIF strpos(result, item) > 0 THEN
        result := ltrim(array_to_string(items, separator));
    END IF;

    IF result IS NULL THEN
        EXECUTE command || 'RESET ' || list;
    ELSIF result IS DISTINCT FROM stored THEN
        PERFORM set_config(list, result, true);
        EXECUTE command || 'SET ' || list || ' FROM CURRENT';
    END IF;
    IF is_copy AND wanted THEN
        IF result IS DISTINCT FROM remembered THEN
            EXECUTE command || format('SET %s = %L', memo, result);
        END IF;
    ELSIF remembered IS NOT NULL THEN
        EXECUTE command || 'RESET ' || memo;
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._keep_listed IS 'Internal: edits a list in this database''s settings.';

-- It changes only what is not so already.  src/worker/autostart.c says when it is called.
CREATE OR REPLACE FUNCTION jmsq._arrange_autostart(wanted boolean) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_login_triggers CONSTANT boolean := current_setting('server_version_num')::int >= 170000;
    preloads CONSTANT boolean := wanted AND NOT has_login_triggers;
BEGIN
    LOCK pg_db_role_setting IN ROW EXCLUSIVE MODE;
    PERFORM jmsq._keep_listed(r.role, l.list, l.item, l.separator, preloads)
       FROM (VALUES ('dynamic_library_path', '$libdir/jmsq.d', ':'),
                    ('session_preload_libraries', 'dict_snowball', ',')) l (list, item, separator),
            LATERAL (SELECT 0 UNION SELECT setrole FROM pg_db_role_setting
                                     WHERE strpos(setconfig::text, l.list) > 0) r (role);

    IF wanted AND has_login_triggers
       AND NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'jmsq_login')
    THEN
        CREATE EVENT TRIGGER jmsq_login ON login EXECUTE FUNCTION jmsq._on_login();
        ALTER EVENT TRIGGER jmsq_login ENABLE ALWAYS;
        COMMENT ON EVENT TRIGGER jmsq_login IS 'Starts jmsq''s worker when a client connects.';
        ALTER EXTENSION jmsq ADD EVENT TRIGGER jmsq_login;
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._arrange_autostart IS 'Internal: has new connections start the worker.';

/*
 * No trigger outlives its extension, and none is told beforehand what a command will drop.  So the
 * settings are taken back before a command that may drop jmsq, and made again after one that did
 * not.  Any that stay behind do no harm.
 */
CREATE OR REPLACE FUNCTION jmsq._around_drop() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_query() ~* '\mjmsq\M' AND (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
    THEN
        PERFORM jmsq._arrange_autostart(tg_event = 'ddl_command_end');
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._around_drop IS 'Internal: takes back the database''s settings with jmsq.';
