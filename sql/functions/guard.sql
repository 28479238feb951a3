-- The library bypasses the executor, so it would ignore a trigger or constraint of somebody else's.

CREATE OR REPLACE FUNCTION jmsq._check_command(relation oid, is_its_object boolean, command pg_ddl_command)
    RETURNS void STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_check_command';
COMMENT ON FUNCTION jmsq._check_command IS 'Internal: refuses a command that would harm a table.';

-- This runs for everybody's tables, so it calls the library only if one of jmsq's is concerned.
-- Its plans must stay cheap while one session fills the catalogs, as a restore does.
CREATE OR REPLACE FUNCTION jmsq._guard_definitions() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET jit = off SET enable_seqscan = off AS $$
DECLARE
    extension oid;
    home oid;
    c record;
    trigger_name name;
BEGIN
    -- What a restore gives an ordinary role in the schema: see before/10-schema.sql.
    IF tg_tag IN ('GRANT', 'ALTER FUNCTION', 'ALTER PROCEDURE', 'ALTER AGGREGATE', 'ALTER DOMAIN') THEN
        IF current_setting('is_superuser')::boolean AND NOT current_setting('row_security')::boolean
           AND EXISTS (SELECT FROM pg_event_trigger_ddl_commands()
                        WHERE schema_name = 'jmsq' OR object_type = 'SCHEMA')
        THEN
            CALL jmsq._secure_schema(false);
        END IF;
        RETURN;
    END IF;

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

    -- An owner's anchor is found by its name.  Without it, a job would be its first owner's again.
    IF tg_tag = 'ALTER CONVERSION' THEN
        PERFORM FROM pg_event_trigger_ddl_commands() d JOIN pg_depend e USING (classid, objid)
          WHERE e.deptype = 'e' AND e.refobjid = extension;
        IF FOUND THEN
            RAISE 'cannot alter a conversion by which jmsq knows an owner'
                USING ERRCODE = 'JQ005', HINT = 'To change the owner, use REASSIGN OWNED.';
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

CREATE OR REPLACE FUNCTION jmsq._guard_triggers() RETURNS event_trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dropped text;
BEGIN
    SELECT object_identity INTO dropped
      FROM pg_event_trigger_dropped_objects()
     WHERE object_type = 'trigger' AND address_names[1] = 'jmsq'
       AND address_names[3] IN ('refuse_update', 'notice', 'notice_delete', 'notice_truncate',
                                'anchor_owner', 'part_twins');
    IF FOUND THEN
        RAISE 'cannot drop trigger %, which jmsq needs', dropped
            USING ERRCODE = 'JQ005', HINT = 'For a restore, it may be disabled.';
    END IF;
END
$$;
COMMENT ON FUNCTION jmsq._guard_triggers IS 'Internal: keeps jmsq''s triggers from being dropped.';

CREATE OR REPLACE FUNCTION jmsq._refuse_decoded_copy(internal) RETURNS internal
    STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_refuse_decoded_copy';
COMMENT ON FUNCTION jmsq._refuse_decoded_copy IS 'Internal: refuses pg_squeeze and its like.';

CREATE OR REPLACE FUNCTION jmsq._is_not_null(bigint) RETURNS boolean
    IMMUTABLE PARALLEL SAFE SUPPORT jmsq._refuse_decoded_copy RETURN $1 IS NOT NULL;
COMMENT ON FUNCTION jmsq._is_not_null IS 'Internal: an index''s predicate that notices a rebuild.';
