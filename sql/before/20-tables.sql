/*
 * What all tables have in common.
 *
 * The library reads and writes them directly, by column number, so it must hear of rows that SQL
 * adds or deletes.  No row is ever updated.  An unlogged twin holds what may be lost in a crash.
 * Where the primary key is (key, row_id), key is a digest and row_id is random.
 *
 * A last column named unused is always NULL.  It keeps out the libraries of 1.0 and 1.1, which
 * check no version, but refuse a table with a column that they do not know.
 */

CREATE OR REPLACE FUNCTION jmsq._refuse_update() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_refuse_update';
CREATE OR REPLACE FUNCTION jmsq._notice_message() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_notice_message';
CREATE OR REPLACE FUNCTION jmsq._notice_change() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_notice_change';
CREATE OR REPLACE FUNCTION jmsq._notice_removal() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'jmsq_notice_removal';
COMMENT ON FUNCTION jmsq._refuse_update IS 'Internal: refuses UPDATE on jmsq''s tables.';
COMMENT ON FUNCTION jmsq._notice_message IS 'Internal: shows receivers a restored message.';
COMMENT ON FUNCTION jmsq._notice_change IS 'Internal: refreshes caches after a restored row.';
COMMENT ON FUNCTION jmsq._notice_removal IS
    'Internal: shows receivers what is left after a DELETE or TRUNCATE.';

-- For a new table; is_cached if connections keep its rows in memory.  Dropped when the script ends.
CREATE OR REPLACE PROCEDURE jmsq._adopt_table(t regclass, is_cached boolean) LANGUAGE plpgsql AS $$
DECLARE
    trigger_name name;
BEGIN
    EXECUTE format('CREATE TRIGGER refuse_update BEFORE UPDATE ON %s
                    FOR EACH ROW EXECUTE FUNCTION jmsq._refuse_update()', t);
    IF is_cached THEN
        EXECUTE format('CREATE TRIGGER notice AFTER INSERT OR DELETE ON %s
                        FOR EACH ROW EXECUTE FUNCTION jmsq._notice_change()', t);
    END IF;

    -- Row triggers that are always enabled are the ones that logical replication fires.
    FOR trigger_name IN SELECT tgname FROM pg_trigger WHERE tgrelid = t LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t, trigger_name);
    END LOOP;

    -- Every row dies soon, however many are alive, and no plan depends on statistics.
    -- Truncation would lock senders out, to free pages that are needed again at once.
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
END
$$;
